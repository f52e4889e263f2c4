import { compile } from "@fnq/compiler";
import type { RunEvent } from "@fnq/protocol";
import { describe, expect, test } from "vitest";
import {
  type Case,
  containing,
  expectRun,
  failsWith,
  gives,
  redirect,
  type Request,
  useHarness,
  useServer,
} from "./harness.ts";

const [home, other] = [
  await useServer({
    "/go": redirect,
    "/bytes": (response, query) =>
      response
        .writeHead(200, { "content-type": query.get("type") ?? "", "set-cookie": ["a=1, 2", "b=3"] })
        .end(query.get("hex")?.repeat(Number(query.get("times") ?? 1)), "hex"),
    "/text": (response) => response.writeHead(503).end("{busy"),
  }),
  await useServer(),
];
const { run, result } = useHarness({ EGRESS_ALLOWLIST: `${home.host},${other.host}`, MAX_RESULT_BYTES: "1000" });

const headers = { authorization: "Bearer platform-key", "x-shop": "7" };
const apis = {
  item: { url: `${home.url}/items/{id}?fixed=1&q={q}`, headers },
  save: { url: `${home.url}/save`, method: "patch", headers },
  text: { url: `${home.url}/text` },
  bytes: { url: `${home.url}/bytes` },
  away: { url: `${home.url}/go?to=${other.url}`, headers },
};
const module = (code: string, more?: Partial<Request>): Request => ({ profile: "agent", code, apis, ...more });
/** The statements are on line 2. */
const body = (code: string, more?: Partial<Request>): Request =>
  module(`export default async function* (input, context) {\n${code}\n}`, more);
const check = ({ code }: Request): unknown[] => compile({ code, profile: "agent", language: "javascript" }).diagnostics;
const throws = (message: string | RegExp): Case[2] =>
  failsWith("runtime_error", { message: containing(message), line: 2 });

const CASES: Case[] = [
  [
    "async iteration",
    body(
      "async function* two() { yield 1; yield 2 } let sum = 0; for await (const n of two()) sum += n; yield* two(); return sum",
    ),
    gives(3, { yielded: [1, 2] }),
  ],
  [
    "logical operators",
    body("const o = { b: 0, c: 1 }; o.a ??= 1; o.b ||= 2; o.c &&= 3; return [o, input.x?.y ?? 4]"),
    gives([{ a: 1, b: 2, c: 3 }, 4]),
  ],
  [
    "private fields and static blocks",
    body("class Box { static made; #v = 5; static { Box.made = new Box().#v } } return Box.made"),
    gives(5),
  ],
  [
    "newer methods",
    body(
      "const n = [5, 8, 6]; return [n.at(-1), n.findLast((v) => v > 6), n.toSorted(), Object.groupBy(n, (v) => v % 2), Object.hasOwn(n, 0), 'a.a'.replaceAll('a', 'b')]",
    ),
    gives([6, 8, [5, 6, 8], { 0: [8, 6], 1: [5] }, true, "b.b"]),
  ],
  [
    "standard objects",
    body(
      "const k = {}; return [new Map([[1, 2]]), new Set([1]), new WeakMap([[k, 1]]).get(k), new WeakSet([k]).has(k), Reflect.ownKeys([]), BigInt(2), JSON.parse('1'), Math.abs(-1), /b/d.exec('ab').indices[0], await Promise.any([1])]",
    ),
    gives([{ 1: 2 }, [1], 1, true, ["length"], "2", 1, 1, [1, 2], 1]),
  ],
  [
    "bytes",
    body(
      "const memory = new ArrayBuffer(2); new DataView(memory).setUint16(0, 258); return [...new Uint8Array(memory)]",
    ),
    gives([1, 2]),
  ],
  [
    "a strict module",
    module("const top = this; export default function () { return [typeof top, typeof this] }"),
    gives(["undefined", "undefined"], { timeoutMs: 30_000 }),
  ],
  [
    "params with defaults, and context",
    module("export default async ({ rows = [] }, { user }) => [rows, user]", { context: { user: "u" } }),
    gives([[], "u"]),
  ],
  ["a default export by name", module("function main() { return 1 }\nexport { main as default }"), gives(1)],
  [
    "imports",
    module(
      "import apis from 'apis'; import * as all from 'node:crypto'; export default () => [apis === globalThis.apis, all.randomUUID === crypto.randomUUID]",
    ),
    gives([true, true]),
  ],
  ["a default export that is no function", module("\nexport default 5"), throws("must be a function")],
  ["a missing export", module("\nimport { nope } from 'apis'; export default () => 1"), throws("nope")],
  [
    "yields survive a failure",
    body("yield 1; yield; throw Error('late')"),
    failsWith("runtime_error", { line: 2 }, { yielded: [1, null] }),
  ],
  [
    "yields count toward the result limit",
    body("yield 'x'.repeat(600); return 'x'.repeat(600)"),
    failsWith("result_too_large"),
  ],
  [
    "endless yields",
    body("for (;;) yield 1234"),
    failsWith("result_too_large", {}, { yielded: Array(250).fill(1234) }),
  ],
  [
    "a yield that is not JSON",
    body("const o = {}; o.o = o; yield o"),
    failsWith("result_not_serializable", { line: 2 }),
  ],
  ["console", body("console.warn('%d', 1, { a: 2 })"), gives(undefined, { stdout: 'WARN: 1 {"a":2}\n' })],

  [
    "Buffer's statics",
    body(
      "const b = Buffer.concat([Buffer.from('né'), Buffer.alloc(2, 'x'), new Uint8Array([33])]); return [String(b), Buffer.byteLength('né'), Buffer.compare(b, b), Buffer.isBuffer(b), Buffer.isBuffer(new Uint8Array())]",
    ),
    gives(["néxx!", 3, 0, true, false]),
  ],
  [
    "a buffer's methods",
    body(
      "const b = Buffer.alloc(4); b.write('ab'); b.slice(2).fill('z'); b.copy(b, 3, 0, 1); return [b.toString('utf8', 1), b.subarray(0, 2).equals(Buffer.from('ab')), b.toJSON(), typeof b.writeUInt8]",
    ),
    gives(["bza", true, { type: "Buffer", data: [97, 98, 122, 97] }, "undefined"]),
  ],
  [
    "Buffer's encodings",
    body(
      "return ['utf8', 'hex', 'base64', 'ascii', 'latin1', 'binary'].map((name) => Buffer.from(Buffer.from('ok?>').toString(name), name).toString('base64'))",
    ),
    gives(Array(6).fill("b2s/Pg==")),
  ],
  ...[
    "Buffer.from('a', 'base64url')",
    "Buffer.alloc(1).toString('utf16le')",
    "Buffer.alloc(2).write('a', 'ucs2')",
    "Buffer.alloc(2).fill('a', 'utf16le')",
  ].map((code): Case => [code, body(code), throws("Allowed encodings")]),
  ...[
    "Buffer.from('x'.repeat(2 ** 20 + 1))",
    "Buffer.concat([Buffer.alloc(2 ** 20), Buffer.alloc(1)])",
    "Buffer.concat([], 1e9)",
    "crypto.randomBytes(2 ** 21)",
  ].map((code): Case => [code, body(code), throws("1 MB")]),
  [
    "the full Buffer is never handed out",
    body("Buffer.prototype.equals.call({ equals: (full) => full }, Buffer.alloc(1))"),
    throws("needs a Buffer"),
  ],
  [
    "links",
    body(
      "const u = new URL('https://docs.test/find'); u.searchParams.set('q', 'a&b'); return [u.toString(), new URLSearchParams('x=1&y=two').get('y')]",
    ),
    gives(["https://docs.test/find?q=a%26b", "two"]),
  ],
  [
    "numbers",
    body(
      "return [new Intl.NumberFormat('en-IN', { style: 'currency', currency: 'INR' }).format(2500000), Intl.NumberFormat('en', { style: 'percent', maximumFractionDigits: 1 }).format(0.0714), [1200].map(new Intl.NumberFormat(undefined, { style: 'decimal', minimumFractionDigits: 2 }).format)]",
    ),
    gives(["₹25,00,000.00", "7.1%", ["1,200.00"]]),
  ],
  [
    "dates",
    body(
      "return ['short', 'medium', 'long'].map((dateStyle) => new Intl.DateTimeFormat('en-GB', { dateStyle }).format(new Date('2031-03-04T23:59:00Z')))",
    ),
    gives(["04/03/2031", "4 Mar 2031", "4 March 2031"]),
  ],
  [
    "another date option",
    body("new Intl.DateTimeFormat('en', { timeStyle: 'short' })"),
    throws(/timeStyle.*dateStyle/),
  ],
  ["another date style", body("new Intl.DateTimeFormat('en', { dateStyle: 'full' })"), throws("short, medium, long")],
  [
    "another number option",
    body("new Intl.NumberFormat('en', { notation: 'compact' })"),
    throws("style, currency, minimumFractionDigits, maximumFractionDigits"),
  ],
  [
    "the clock",
    body(
      "const shifted = new Date(Date.UTC(2031, 6, 1, 22) + 3.5 * 3600e3); return [shifted.getHours(), shifted.getUTCMinutes(), new Date() > new Date('2024')]",
    ),
    gives([1, 30, true]),
  ],
  [
    "crypto",
    body(
      "const key = crypto.randomBytes(16), c = crypto.createCipheriv('aes-128-ctr', key, key), sealed = c.update('hi'); return [Buffer.isBuffer(sealed), crypto.createDecipheriv('aes-128-ctr', key, key).update(sealed).toString(), crypto.createHmac('sha256', key).update('m').digest().length, crypto.randomUUID().length]",
    ),
    gives([true, "hi", 32, 36]),
  ],

  [
    "own objects may shadow what they inherit",
    body(
      "function Old() {} Old.prototype = Object.create(Error.prototype); Old.prototype.constructor = Old; Old.prototype.name = 'Old'; const e = new Old(); e.message = 'm'; const list = [], f = () => {}; list.join = f.toString = () => 'own'; const n = {}; n.hasOwnProperty = 1; return [String(e), `${list}${f}`, n]",
    ),
    gives(["Old: m", "ownown", { hasOwnProperty: 1 }]),
  ],
  [
    "own names that are blocked as globals",
    body(
      "const data = 1, { app, process = 2 } = {}; function resolve(module) { return module } return resolve(data + process)",
    ),
    gives(3),
  ],
  [
    "asking whether something is there",
    body("return [typeof fetch, typeof RegExp.$1, globalThis.process?.env ?? 0, Reflect.set(Math, 'x', 1)]"),
    gives(["undefined", "undefined", 0, false]),
  ],
  [
    "a write through another name",
    body("const shared = Array.prototype; shared.first = 1"),
    throws("Built-ins are frozen"),
  ],
  ["a write to the author's own frozen object", body("Object.freeze({ a: 1 }).a = 2"), throws(/^Cannot assign[^.]*$/)],
  ["code from a string, by any constructor", body("(() => {}).constructor('1')"), throws("function body")],

  [
    "a call to an API",
    body(
      "const { body } = await apis.execute('item', { path: { id: 'a/b', q: '' }, query: { tag: [1, 2], no: undefined } }); return [body.method, body.url, body.headers['x-shop']]",
    ),
    gives(["GET", "/items/a%2Fb?fixed=1&q=&tag=1&tag=2", "7"]),
  ],
  [
    "a body, and headers masked in logs",
    body(
      "const { body } = await apis.execute('save', { body: [1] }); console.log(body.headers.authorization); return [body.method, body.body, body.headers['content-type']]",
    ),
    gives(["PATCH", "[1]", "application/json"], { stdout: "***\n" }),
  ],
  [
    "a reply that is not JSON",
    body("const { ok, status, body } = await apis.execute('text'); return [ok, status, body]"),
    gives([false, 503, "{busy"]),
  ],
  [
    "the platform's headers stay with their origin",
    body("const { headers } = (await apis.execute('away')).body; return [headers.authorization, headers['x-shop']]"),
    gives([null, null]),
  ],
  [
    "a reply that is not text is bytes, whatever its type says",
    body(`const get = async (type, hex) => (await apis.execute('bytes', { query: { type, hex } })).body;
      const bodies = [await get('image/png', '41'), await get('text/plain', '00ff'), await get('text/plain', 'efbbbfefbfbd'), await get('text/csv; charset=ISO-8859-1', 'e9')];
      return bodies.map((one) => Buffer.isBuffer(one) ? [one.toString('hex')] : one)`),
    gives([["41"], ["00ff"], "\uFFFD", "é"]),
  ],
  [
    "a reply of many chunks",
    body(`const get = async (type) => (await apis.execute('bytes', { query: { type, hex: 'e282ac', times: 700000 } })).body;
      return [(await get('text/plain')).length, (await get('application/pdf')).toString('base64').length]`),
    gives([700_000, 2_800_000]),
  ],
  [
    "bytes as a body",
    body(
      "const { body } = await apis.execute('save', { body: Buffer.from('-hi').slice(1) }); return [body.body, body.headers['content-type']]",
    ),
    gives(["hi", "application/octet-stream"]),
  ],
  ["every cookie", body("return (await apis.execute('bytes')).headers['set-cookie']"), gives("a=1, 2\nb=3")],
  [
    "more calls, by limits.calls",
    body("for (let n = 1; ; n++) { await apis.execute('text'); if (n >= 60) yield n }", { limits: { calls: 60 } }),
    failsWith("runtime_error", { message: containing("limits.calls") }, { yielded: [60] }),
  ],
  ["limits.egress", body("await apis.execute('text')", { limits: { egress: [] } }), throws("limits.egress")],
  ["a missing placeholder", body("return apis.execute('item')"), throws(/\{id\}.*id, q/)],
  [
    "a placeholder that would climb the path",
    body("await apis.execute('item', { path: { id: '..', q: 1 } })"),
    throws('".."'),
  ],
  [
    "a placeholder that is too long",
    body("await apis.execute('item', { path: { id: 'x'.repeat(9000), q: 1 } })"),
    throws("IVM_MAX_FETCH_URL_LENGTH"),
  ],
  [
    "the platform's query",
    body("await apis.execute('item', { path: { id: 1, q: 1 }, query: { fixed: 2 } })"),
    throws("fixed"),
  ],
  ["an unknown API", body("await apis.execute('toString')"), throws("item, save, text, bytes, away")],
  ["an unknown option", body("await apis.execute('save', { headers: {} })"), throws("path, query, body")],
  [
    "the 51st call",
    body("for (let n = 1; ; n++) { await apis.execute('text'); if (n >= 50) yield n }"),
    failsWith("runtime_error", { message: containing("50") }, { yielded: [50] }),
  ],
];

test.each(CASES)("%s", async (_, request, expected) => {
  expectRun(await run(request), expected);
  expect(check(request)).toEqual([]);
});

const BLOCKED: [advice: string, uses: string][] = [
  ["apis.execute", "fetch XMLHttpRequest WebSocket Worker globalThis.fetch()"],
  ["await", "setTimeout setInterval setImmediate clearTimeout queueMicrotask"],
  ['"crypto" or "apis"', "require('fs') process.env module exports __dirname fs http child_process"],
  ["function body", "eval('1') Function('1') new(Function)('1')"],
  ["Buffer.from", "atob btoa TextEncoder ({btoa})"],
  ["toString", "TextDecoder"],
  ["not available", "Proxy WeakRef FinalizationRegistry performance WebAssembly"],
  [
    "Uint8Array",
    "SharedArrayBuffer Atomics Int8Array Uint8ClampedArray Int16Array Uint16Array Int32Array Uint32Array Float32Array Float64Array BigInt64Array BigUint64Array",
  ],
  ["Symbol()", "Symbol.for('a') Symbol.keyFor(Symbol())"],
  ["match array", "RegExp.$1 RegExp.$9 RegExp.input RegExp['$&']"],
  ["context", "data.user ymLib app"],
  ["return", "resolve(1)"],
  [
    "frozen",
    "String.prototype.shout=1 Object.keys=1 globalThis.mine=1 Math.PI++ delete(Math.abs) Array.prototype.at??=1 Object.assign(JSON,{a:1}) apis.execute=1",
  ],
];

describe("a run fails with what the check reports", () => {
  test.each(BLOCKED.flatMap(([advice, uses]) => uses.split(" ").map((use) => [use, advice])))(
    "%s",
    async (use, advice) => {
      const { error } = await run(body(use));
      expect(error).toMatchObject({ code: "runtime_error", message: containing(advice), line: 2 });
      expect(check(body(use))).toMatchObject([{ message: error?.message, line: 2 }]);
    },
  );

  test.each([
    ["syntax_error", "export const main = () => 1"],
    ["syntax_error", "export default () => { with ({}) {} }"],
    ["syntax_error", "export default () => import.meta.url"],
    ["import_not_allowed", "\nimport pad from 'left-pad'; export default pad"],
    ["import_not_allowed", "export default () => import('node:path')"],
    ["import_not_allowed", "export * from 'fs'; export default () => 1"],
  ])("%s: %s", async (code, source) => {
    const { error } = await run(module(source));
    expect(check(module(source))).toEqual([
      { code, message: error?.message, line: error?.line, column: error?.column },
    ]);
    expect(error?.code).toBe(code);
  });
});

test("blocked globals are absent, however they are looked up", async () => {
  const names = BLOCKED.flatMap(([, uses]) => uses.split(" ")).filter((use) => /^\w+$/.test(use));
  expect(
    await result(
      body("return [...input.names, 'eval', 'process'].filter((name) => name in globalThis)", { params: { names } }),
    ),
  ).toEqual([]);
});

test("the keys that one run has parsed do not change those of the next", async () => {
  for (const key of ["\\", "\n"]) {
    const params = { text: JSON.stringify({ first: 1, [key]: 2 }) };
    expect(await result(body("return Object.keys(JSON.parse(input.text))", { params }))).toEqual(["first", key]);
  }
});

test("each yield is on record as a call out before it is emitted", async () => {
  const seen: (RunEvent | string)[] = [];
  await run(body("yield 'a'; yield 'b'"), {
    beforeCallOut: async () => void seen.push("call out"),
    emit: (event) => seen.push(event),
  });
  expect(seen).toEqual([
    "call out",
    { type: "yield", index: 0, value: '"a"' },
    "call out",
    { type: "yield", index: 1, value: '"b"' },
  ]);
});
