// `tools`, `apis` and the list of calls, in every place where a function can run.
import { describe, expect, test, vi } from "vitest";
import type { RunHooks } from "../../executor/src/index.ts";
import {
  containing,
  expectRun,
  failsWith,
  gives,
  LOCAL,
  python,
  type Request,
  useHarness,
  useServer,
} from "./harness.ts";

const server = await useServer({
  "/never": () => {},
  "/stalls": (response) => response.write("the start"),
  "/teapot": (response) => response.writeHead(418, { "set-cookie": ["a=1", "b=2"] }).end("no"),
  "/bytes": (response) => response.end(Buffer.alloc(600_000, 0xff)),
});
const { run, execute } = useHarness({ ...LOCAL, EGRESS_ALLOWLIST: server.host, MAX_TOOL_BYTES: "300000" });

const tools = ["echo", "broken", "silent", "two words"];
const apis = Object.fromEntries(
  ["echo/{id}", "never", "stalls", "teapot", "bytes"].map((path) => [
    path.replace(/\/.*/, ""),
    { url: `${server.url}/${path}`, headers: { "x-key": "sk-live-12345678" } },
  ]),
);

const callTool: RunHooks["callTool"] = async (name, input) => {
  if (name === "silent") await new Promise(() => {});
  return name === "broken" ? { error: "out of order" } : { result: input };
};
const withCalls = (request: Request, hooks?: Partial<RunHooks>) =>
  run({ tools, apis, ...request }, { callTool, ...hooks });
const throws = (message: string | RegExp, more?: object) =>
  failsWith("runtime_error", { message: containing(message), ...more });

/** Holds the first calls, and then answers them all at once in the order given, as a repeat of a run does. */
function answering(order: number[]): Pick<RunHooks, "callTool"> {
  const held: (() => void)[] = [];
  return {
    callTool: (_, input) =>
      new Promise((resolve) => {
        const answer = () => resolve(input === "1" ? { error: "1" } : { result: input });
        if (held.push(answer) === order.length) queueMicrotask(() => order.forEach((index) => held[index]?.()));
      }),
  };
}

const isLinux = process.platform === "linux";
const PLACES: [string, (code: string) => Request][] = [
  ["the workflow profile", (code) => ({ code })],
  ["the tool profile", (code) => ({ code, profile: "tool" })],
  ["the agent profile", (code) => ({ code: `export default async () => { ${code} }`, profile: "agent" })],
];
if (isLinux) PLACES.push(["a sandbox", (code) => ({ code: `require("node:os"); ${code}`, engine: "sandbox" })]);

describe.each(PLACES)("in %s", (_, place) => {
  test.each([
    [
      "return [await tools.echo({ m: new Map([['é', 1n]]) }), await tools['two words']()]",
      gives([{ m: { é: "1" } }, null]),
    ],
    ["return (await tools.echo('x'.repeat(290000))).length", gives(290_000)],
    ["return (await Promise.all(Array.from({ length: 40 }, (_, n) => n).map(tools.echo))).at(-1)", gives(39)],
    ["return [Object.keys(await tools), 'nope' in tools]", gives([tools, false])],
    ["\nawait tools.broken()", throws(/^out of order$/, { name: "ToolError", line: 2 })],
    ["\nawait tools.ecko()", throws('"ecko". Known tools: echo, broken', { line: 2 })],
    ["\nawait tools.echo({ rows: [Promise.resolve()] })", throws("input.rows[0] is a Promise", { line: 2 })],
    ["\nawait tools.echo('x'.repeat(300000))", throws("MAX_TOOL_BYTES", { line: 2 })],
    ["\nawait tools.echo('é'.repeat(200000))", throws("MAX_TOOL_BYTES", { line: 2 })],
    ["tools.silent().then(() => console.log('late'))", gives(undefined, { warnings: [{ code: "work_dropped" }] })],
    [
      `const { body } = await apis.execute("echo", { path: { id: "a/b" }, query: { n: [1, 2] }, body: { k: "é" } });
       return [body.method, body.url, body.body, body.headers["x-key"]]`,
      gives(["POST", "/echo/a%2Fb?n=1&n=2", '{"k":"é"}', "sk-live-12345678"]),
    ],
    [
      "return (await apis.execute('echo', { path: { id: 1 }, body: new URLSearchParams({ a: 'b c' }) })).body.body",
      gives("a=b+c"),
    ],
    [
      "const { ok, status, headers, body } = await apis.execute('teapot'); return [ok, status, headers['set-cookie'], body]",
      gives([false, 418, "a=1\nb=2", "no"], { calls: [{ kind: "api", name: "teapot", ok: false }] }),
    ],
    [
      "const { body } = await apis.execute('bytes'); return [Buffer.isBuffer(body), body.length]",
      gives([true, 600_000]),
    ],
    ["\nawait apis.execute('never', { timeoutMs: 30 })", throws("within 30 ms", { name: "TimeoutError", line: 2 })],
    ["await apis.execute('stalls', { timeoutMs: 200 })", throws("within 200 ms", { name: "TimeoutError" })],
    ["await apis.execute('never', { timeoutMs: '1' })", throws("must be a number")],
    ["await apis.execute('teapot', { body: [Promise.resolve()] })", throws("body[0] is a Promise")],
  ])("%s", async (code, expected) => {
    expectRun(await withCalls(place(code)), expected);
  });

  test("answers arrive in their order, and all that one sets off comes before the next", async () => {
    const code = `const seen = [];
      const note = async (n) => { for (let step = 0; step < 20 * n; step++) await null; seen.push(n) };
      await Promise.all([0, 1, 2, 3].map((n) => tools.echo(n).then(note, () => note(n))));
      return seen`;
    expectRun(await withCalls(place(code), answering([3, 1, 2, 0])), gives([3, 1, 2, 0]));
  });

  test("limits.calls counts tools and APIs together, and only an API calls out", async () => {
    const beforeCallOut = vi.fn(async () => {});
    const code = "await tools.echo(); await apis.execute('teapot'); await tools.echo(); await tools.echo()";
    const finished = await withCalls({ ...place(code), limits: { calls: 3 } }, { beforeCallOut });
    expectRun(finished, throws("limits.calls"));
    expect(finished.calls?.map(({ kind }) => kind)).toEqual(["tool", "api", "tool"]);
    expect(beforeCallOut).toHaveBeenCalledTimes(1);
  });

  test("a call that is not awaited is still made", async () => {
    const id = crypto.randomUUID();
    await withCalls(place(`apis.execute("echo", { path: { id: "${id}" } }); return 1`));
    await vi.waitFor(() => expect(server.seen).toContain(`/echo/${id}`));
  });

  test("a later run has only its own tools", async () => {
    const request = place("return typeof tools === 'undefined' ? 'none' : Object.keys(tools)");
    expectRun(await withCalls({ ...request, tools: ["__proto__"] }), gives(["__proto__"]));
    expectRun(await run(request), gives(request.profile === "agent" ? [] : "none"));
  });
});

test("code that names no tool may still run in a reused context", async () => {
  const outcome = () => execute({ code: "return 1", tools });
  await expect.poll(outcome, { interval: 1, timeout: 10_000 }).toMatchObject({ reused: true });
});

test("the list has the first 100 calls, with a fetch's origin alone and secrets masked", async () => {
  const code = `await fetch("${server.url}/echo?token=abc");
    await fetch("http://user:password@" + {{TOKEN}} + ".invalid/path").catch(() => {});
    await fetch("no URL").catch(() => {});
    tools.silent();
    for (let n = 0; n < 120; n++) await tools.echo(n)`;
  const { calls = [] } = await withCalls({ code, env: { TOKEN: "MixedCase123" } });
  expect(calls).toHaveLength(100);
  expect(calls.slice(0, 5)).toEqual(
    [
      { kind: "fetch", name: server.url, ok: true },
      { kind: "fetch", name: "http://***.invalid", ok: false },
      { kind: "fetch", name: "(invalid)", ok: false },
      { kind: "tool", name: "silent", ok: false },
      { kind: "tool", name: "echo", ok: true },
    ].map((call) => ({ ...call, ms: expect.any(Number) })),
  );
});

describe.runIf(isLinux)("in Python", () => {
  test.each([
    [
      "return [tools.echo({'s': {1}}), tools.echo(q=1, name=2), tools['two words']()]",
      gives([{ s: [1] }, { q: 1, name: 2 }, null]),
    ],
    ["return str(tools.echo(2 ** 70))", gives("1180591620717411303424")],
    ["return [list(tools), 'nope' in tools]", gives([tools, false])],
    ["\ntools.broken()", throws(/^out of order$/, { name: "ToolError", line: 2 })],
    ["\nawait tools.broken()", throws(/^out of order$/, { name: "ToolError", line: 2 })],
    ["\ntools.ecko()", throws('"ecko". Known tools: echo, broken', { line: 2 })],
    ["tools.echo({'f': [open]})", throws("input.f[0]", { name: "TypeError" })],
    ["tools.echo(1, 2)", throws("takes one input")],
    ["tools.echo('x' * 300000)", throws("MAX_TOOL_BYTES", { name: "ValueError" })],
    [
      "from concurrent.futures import ThreadPoolExecutor\nreturn list(ThreadPoolExecutor(8).map(tools.echo, range(50)))[-1]",
      gives(49),
    ],
    [
      "import multiprocessing\ndef one(n): return tools.echo(n)\none(0)\nreturn multiprocessing.Pool(2).map(one, [1, 2])",
      gives([1, 2]),
    ],
    ["import asyncio\ntools = asyncio\nreturn await tools.sleep(0, 5)", gives(5)],
    [
      `body = apis.execute("echo", {"path": {"id": "a/b"}}, query={"n": [1, True, None]}, body={"k": "é"})["body"]
return [body["url"], body["body"], body["headers"]["x-key"]]`,
      gives(["/echo/a%2Fb?n=1&n=true", '{"k":"é"}', "sk-live-12345678"]),
    ],
    [
      "body = (await apis.execute('bytes'))['body']\nreturn [type(body).__name__, len(body)]",
      gives(["bytes", 600_000]),
    ],
    ["try: apis.execute('never', timeoutMs=30)\nexcept TimeoutError: return 'late'", gives("late")],
    ["apis.execute('never', timeout=30)", throws("Allowed options")],
  ])("%s", async (code, expected) => {
    expectRun(await withCalls(python(code)), expected);
  });

  test("the names are free in a request without them", async () => {
    expectRun(await run(python("return [name in globals() for name in ('tools', 'apis')]")), gives([false, false]));
  });

  test("awaited calls overlap, and their answers arrive in order", async () => {
    const code = `import asyncio
seen = []
async def one(n):
    try: await tools.echo(n)
    except RuntimeError: pass
    for _ in range(10 * n): await asyncio.sleep(0)
    seen.append(n)
await asyncio.gather(*map(one, range(4)))
return seen`;
    expectRun(await withCalls(python(code), answering([3, 1, 2, 0])), gives([3, 1, 2, 0]));
  });

  test("calls that are handed to asyncio overlap", async () => {
    const code = `import asyncio
task = asyncio.create_task(tools.echo(0))
return await asyncio.gather(task, tools.echo(2), *[tools.echo(n) for n in (3, 4)])`;
    expectRun(await withCalls(python(code), answering([3, 2, 1, 0])), gives([0, 2, 3, 4]));
  });

  test("a run with tools calls out with its first connection, which is not made if that fails", async () => {
    const code = `import urllib.request\ntools.echo()\nreturn urllib.request.urlopen("${server.url}/" + params["path"]).status`;
    const beforeCallOut = vi.fn(async () => {});
    expectRun(await withCalls(python(code, { params: { path: "allowed" } }), { beforeCallOut }), gives(200));
    expect(beforeCallOut).toHaveBeenCalledTimes(1);
    beforeCallOut.mockRejectedValue(new Error("The lease has gone."));
    expectRun(await withCalls(python(code, { params: { path: "refused" } }), { beforeCallOut }), throws("502"));
    expect(server.seen).not.toContain("/refused");
  });
});

test.runIf(isLinux)("a sandbox's fetch that outlives a run with tools is on record before the run ends", async () => {
  const beforeCallOut = vi.fn(async () => {});
  const code = `require("node:os"); fetch("${server.url}/lingering"); return 1`;
  expectRun(await withCalls({ code, engine: "sandbox" }, { beforeCallOut }), gives(1));
  expect(beforeCallOut).toHaveBeenCalledTimes(1);
  await vi.waitFor(() => expect(server.seen).toContain("/lingering"), 10_000);
});
