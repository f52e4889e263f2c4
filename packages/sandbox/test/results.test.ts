// The rules for JavaScript's results, logs and errors. Each case runs in every place where a function can run.
import { describe, expect, test, vi } from "vitest";
import { type Case, containing, expectRun, failsWith, gives, LOCAL, useHarness, useServer } from "./harness.ts";

const server = await useServer({
  "/teapot": (response) => response.writeHead(418, { "x-reason": "asked" }).end("no"),
  "/never": () => {},
  "/reset": (response) => response.destroy(),
});
const { executor, run } = useHarness({ ...LOCAL, EGRESS_ALLOWLIST: server.host, MAX_STDOUT_CHARS: "20000" });

type Row = [code: string, expected: Case[2]];

const unfit = (message: string | RegExp): Case[2] =>
  failsWith("result_not_serializable", { message: containing(message) });
const logs = (stdout: unknown): Case[2] => gives(undefined, { stdout });
const throws = (error: object): Case[2] => failsWith("runtime_error", error);

/** These use only the language's own built-ins. */
const LANGUAGE: Row[] = [
  [
    "return { e: Object.assign(new RangeError('outer', { cause: new Error('inner', { cause: 7 }) }), { code: 'E1' }) }",
    gives({
      e: { name: "RangeError", message: "outer", code: "E1", cause: { name: "Error", message: "inner", cause: 7 } },
    }),
  ],
  [
    "class Mine extends Error { name = 'Mine'; n = 1n } return new Mine('m')",
    gives({ name: "Mine", message: "m", n: "1" }),
  ],
  ["return Object.assign(new Error('m'), { toJSON: () => 'own' })", gives("own")],
  ["const e = new Error('m'); e.cause = e; return [e]", unfit("result[0].cause is a circular reference")],
  ["return [/a\\d/gu, new Number(1), new String('s')]", gives(["/a\\d/gu", 1, "s"])],
  ["return { rows: [1].map(async (n) => n) }", unfit(/^result\.rows\[0\] is a Promise.*await/)],
  ["return [{ then() {} }]", unfit("result[0] is a Promise")],
  ["return { it: { next() {} } }", unfit("result.it is an Iterator")],
  ["return { next() {}, page: 2 }", gives({ page: 2 })],
  ["return new Map([['a', 1]]).keys()", unfit(/^result is an Iterator.*Array\.from/)],
  ["return { 'a b': 'aa'.matchAll(/a/g) }", unfit('result["a b"] is an Iterator')],
  ["return [(function* () {})()]", unfit("result[0] is an Iterator")],
  ["return [(async function* () {})()]", unfit(/result\[0\] is an AsyncGenerator.*for await/)],
  ["return [new WeakMap()]", unfit("result[0] is a WeakMap")],
  ["class Money { #cents = 1; plus() { return this.#cents } } return [new Money()]", unfit(/is a Money.*toJSON/)],
  ["class A { get n() { return 1 } } class B extends A {} return new B()", unfit("result is a B")],
  ["class Cart { total() {} } class Box { #a; n = 1 } return [new Cart(), new Box()]", gives([{}, { n: 1 }])],
  [
    "return { counts: new Map([[1, 'a'], ['1', 'b']]) }",
    unfit('result.counts is a Map with two keys that both become "1"'),
  ],

  [
    "console.error(Object.assign(new Error('outer', { cause: new TypeError('inner') }), { code: 'E1' }))",
    logs('ERROR: Error: outer {"code":"E1","cause":"TypeError: inner"}\n'),
  ],
  [
    "console.log([new Error('a'), Object.assign(new Error('b'), { n: 1 })])",
    logs('["Error: a",{"name":"Error","message":"b","n":1}]\n'),
  ],
  ["const e = new Error('m'); e.cause = e; console.log(e)", logs('Error: m {"cause":"[Circular]"}\n')],
  [
    "console.log(new Map([[1, 'a'], ['1', 'b']]), new Set([1n]), [/r/], new Date(0), [undefined, () => {}])",
    logs('[[1,"a"],["1","b"]] ["1"] ["/r/"] "1970-01-01T00:00:00.000Z" [null,null]\n'),
  ],
  ["console.log([].keys(), { p: (async () => {})() })", logs('[Iterator] {"p":"[Promise]"}\n')],
  ["console.log(new Array(1e9))", logs(containing(/^\[(null,){3990}.*\n\[stdout truncated/))],
  ["console.count({ toString: () => 'a' }); console.count('a'); console.count()", logs("a: 1\na: 2\ndefault: 1\n")],

  [
    "throw Object.assign(new Error('outer', { cause: Object.assign(new TypeError('inner', { cause: 'why' }), { n: 1n }) }), { status: 429 })",
    throws({
      message: "outer",
      data: { status: 429 },
      cause: { name: "TypeError", message: "inner", data: { n: "1" }, cause: { message: "why" } },
    }),
  ],
  ["throw { message: 'plain', status: 404 }", throws({ message: "plain", data: { status: 404 } })],
  [
    "const loop = {}; loop.loop = loop; throw Object.assign(new Error('m'), { text: 'x'.repeat(1e6), list: new Array(1e9), loop, bad: { get x() { throw 1 } }, status: 500 })",
    throws({
      data: {
        text: "[a string of 1000000 characters]",
        loop: { loop: "[Circular]" },
        bad: "[Unprintable]",
        status: 500,
      },
    }),
  ],
  [
    "let e; for (let n = 0; n < 1000; n++) e = new Error(n, { cause: e }); throw e",
    throws({ cause: { message: "998" } }),
  ],
];

/** These need globals that the agent profile lacks. */
const WEB: Row[] = [
  [
    "return [new Headers([['A', '1'], ['set-cookie', 'a=1'], ['set-cookie', 'b=2']]), new URLSearchParams('b=2'), new URL('http://a/')]",
    gives([{ a: "1", "set-cookie": ["a=1", "b=2"] }, "b=2", "http://a/"]),
  ],
  [
    "return [new AggregateError([new Error('a')], 'all'), new DOMException('d', 'AbortError')]",
    gives([
      { name: "AggregateError", message: "all", errors: [{ name: "Error", message: "a" }] },
      { name: "AbortError", message: "d" },
    ]),
  ],
  ["return [Buffer.from('a'), new Uint8Array(1)]", gives([{ type: "Buffer", data: [97] }, { 0: 0 }])],
  ["return { reply: new Response('x') }", unfit(/^result\.reply is a Response.*\.json\(\)/)],
  ["return [new Request('http://a/')]", unfit("result[0] is a Request")],
  ["return [new Blob(['x'])]", unfit("result[0] is a Blob")],
  ["return [new File(['x'], 'a')]", unfit("result[0] is a File")],
  ["return [new FormData()]", unfit("result[0] is a FormData")],
  ["return [new Blob(['x']).stream()]", unfit("result[0] is a ReadableStream")],
  ["return new ArrayBuffer(1)", unfit(/is an ArrayBuffer.*base64/)],
  ["return crypto.createHash('md5').update('a')", unfit(/is a Hash.*digest/)],
  [
    "return [crypto.createHash('md5').digest('hex').length, crypto.randomUUID().length, typeof crypto.subtle]",
    gives([32, 36, "object"]),
  ],

  [
    `console.log(await fetch('${server.url}/teapot'))`,
    logs(containing(/^Response \{"status":418,.*"url":"http.*"x-reason":"asked".*"bodyUsed":false\}\n$/)),
  ],
  [
    "const form = new FormData(); form.append('f', new File(['xy'], 'a.txt')); console.log(new Headers({ a: '1' }), new URLSearchParams('b=2'), form, new Blob(['x']))",
    logs('{"a":"1"} b=2 {"f":{"name":"a.txt","size":2,"type":""}} Blob {"size":1,"type":""}\n'),
  ],
  [
    "console.log(new Uint8Array(1e7), Buffer.alloc(1e7))",
    logs(containing(/^\[(0,){100}"… 9999900 more"\] \{"type":"Buffer","data":\[(0,){100}"… 9999900 more"\]\}\n$/)),
  ],
  [
    "class Card { #n = 7; [Symbol.for('nodejs.util.inspect.custom')]() { return `Card ${this.#n}` } } console.log(new Card())",
    logs("Card 7\n"),
  ],
];

const PLACES = {
  // A tenant that runs often is given a reused context for the code that allows one.
  "an isolate that is used often": (code) => ({ code, tenant: "frequent" }),
  "a fresh context": (code) => ({ code: `await 0; ${code}` }),
  "an agent's context": (code) => ({ profile: "agent", code: `export default async () => { ${code} }` }),
  "a sandbox": (code) => ({ code: `require("os"); ${code}` }),
};

describe.each(Object.entries(PLACES))("in %s", (place, request) => {
  const rows = place === "an agent's context" ? LANGUAGE : [...LANGUAGE, ...WEB];
  test.skipIf(place === "a sandbox" && process.platform !== "linux").each(rows)("%s", async (code, expected) => {
    expectRun(await run(request(code)), expected);
  });
});

test("the rules are applied in a reused context itself", async () => {
  const execute = vi.spyOn(executor, "execute");
  const code = "console.log(new Error('a', { cause: 1 })); return [new Error('b'), /c/, new (class { m() {} })()]";
  await vi.waitFor(
    async () => {
      const finished = await run({ code, tenant: "frequent" });
      expectRun(finished, gives([{ name: "Error", message: "b" }, "/c/", {}], { stdout: 'Error: a {"cause":1}\n' }));
      expect((await execute.mock.results.at(-1).value).reused).toBe(true);
    },
    { timeout: 20_000, interval: 1 },
  );
});

test.each(process.platform === "linux" ? ["", "require('os');"] : [""])(
  "a long id keeps its digits: %s",
  async (first) => {
    const id = "1234567890123456789";
    const code = `${first} return ["/<o.id>", \`/\${<o.id>}\`, "/" + <o.id>, "<o.all>"]`;
    const finished = await run({ code, blocks: { o: { id: JSON.rawJSON(id), all: [{ id: JSON.rawJSON(id) }] } } });
    expectRun(finished, gives([`/${id}`, `/${id}`, `/${id}`, `[{"id":${id}}]`]));
  },
);

describe.runIf(process.platform === "linux")("only the sandbox", () => {
  const sandboxed = (code) => run(PLACES["a sandbox"](code));

  test("a failed fetch says why and where", async () => {
    const { error } = await sandboxed(`\nawait fetch('${server.url}/reset')`);
    expect(error).toMatchObject({ name: "TypeError", line: 2, message: `fetch failed: ${error.cause.message}` });
    expect(error.data.code).toBe(error.cause.data.code);
  });

  test.each([
    ["setTimeout(() => {}, 50)", true],
    [`fetch('${server.url}/teapot')`, true],
    ["require('timers/promises').setTimeout(50)", true],
    ["require('fs').promises.writeFile('a', 'b')", true],
    [`require('http').get('${server.url}/never'); await new Promise((wake) => setTimeout(wake, 100))`, true],
    [`(async () => { for (let n = 0; n < 20; n++) await 0; require('http').get('${server.url}/never') })()`, true],
    ["require('child_process').exec('sleep 9')", true],
    ["await new Promise((done) => require('child_process').spawn('true').on('exit', done))", false],
    ["await new Promise((done) => require('child_process').spawn('absent').on('error', done))", false],
    ["await new Promise((done) => require('fs').createReadStream('/etc/passwd').resume().on('end', done))", false],
    ["setTimeout(() => {}, 50); return 1", false],
    ["clearTimeout(setTimeout(() => {}, 50)); AbortSignal.timeout(5000); console.log(1)", false],
    ["await new Promise((wake) => setTimeout(wake, 1))", false],
    ["await require('fs').promises.writeFile('a', 'b')", false],
    ["await require('util').promisify(require('child_process').exec)('true')", false],
    ["await new Promise((done) => require('fs').writeFile('a', 'b', done))", false],
    [`await fetch('${server.url}/teapot')`, false],
    [`await new Promise((done) => require('http').get('${server.url}/teapot', done))`, false],
  ])("whether work is dropped by %s: %s", async (code, dropped) => {
    const { status, warnings = [] } = await sandboxed(code);
    expect([status, warnings.map(({ code }) => code)]).toEqual(["succeeded", dropped ? ["work_dropped"] : []]);
  });
});
