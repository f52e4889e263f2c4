import { once } from "node:events";
import type { ServerResponse } from "node:http";
import { brotliCompressSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { containing, expectRun, failsWith, redirect, type Route, useHarness, useServer } from "./harness.ts";

let held = Promise.withResolvers<ServerResponse>();
const nextHeld = (): Promise<ServerResponse> => (held = Promise.withResolvers()).promise;
const routes: Record<string, Route> = {
  "/go": redirect,
  "/loop": (response) => response.writeHead(302, { location: "/loop" }).end(),
  "/hold": (response) => held.resolve(response),
  "/repeat": (response, query) => response.end(query.get("text")?.repeat(Number(query.get("times")))),
  "/packed": (response, query) =>
    response.setHeader("content-encoding", "br").end(brotliCompressSync(Buffer.alloc(Number(query.get("bytes"))))),
  "/cookies": (response) => response.writeHead(418, "Short And Stout", { "set-cookie": ["a=1", "b=2"] }).end(),
  "/empty": (response) => response.writeHead(204).end(),
  "/broken": (response) => response.writeHead(200, { "content-length": 99 }).write("x", () => response.destroy()),
};
const [home, other, outside] = [await useServer(routes), await useServer(routes), await useServer()];
const { run, result, executor } = useHarness({
  EGRESS_ALLOWLIST: `${home.host},${other.host}`,
  IVM_MAX_FETCH_URL_LENGTH: "300",
  IVM_MAX_FETCH_RESPONSE_CHARS: "600000",
  IVM_MAX_FETCH_RESPONSE_BYTES: "2000000",
});
const prelude = `const home = "${home.url}", other = "${other.url}", outside = "${outside.url}";\n`;
const AsyncFunction = (async () => {}).constructor as new (code: string) => () => Promise<unknown>;

test.each(
  Object.entries({
    "status and headers": `const r = await fetch(home + "/cookies"); return [r.ok, r.status, r.statusText, r.headers.getSetCookie(), r.type, r.url]`,
    "no body": `const r = await fetch(home + "/empty"), h = await fetch(home, { method: "HEAD" }); return [r.body, await r.text(), h.body]`,
    "bodies and their types": `const seen = [];
      for (const body of ["é", new Uint8Array([0, 104, 105]).subarray(1), Buffer.from("b"), new Blob(["c"], { type: "a/b" }), new URLSearchParams("k=v w"), { an: 1 }]) {
        const echo = await (await fetch(home, { method: "put", body })).json();
        seen.push([echo.method, echo.body, echo.headers["content-type"]]);
      } return seen`,
    "a streamed request": `const body = new ReadableStream({ start(c) { c.enqueue(new TextEncoder().encode("up")); c.close() } });
      return (await (await fetch(home, { method: "POST", body, duplex: "half" })).json()).body`,
    "a multipart form": `const form = new FormData(); form.append("note", "a\\nb"); form.append("doc", new Blob(["1,2"], { type: "text/csv" }), "é.csv");
      const echo = await (await fetch(home, { method: "POST", body: form })).json();
      const back = await new Response(echo.body, { headers: echo.headers }).formData(), doc = back.get("doc");
      return [back.get("note"), doc.name, doc.type, await doc.text()]`,
    "a streamed response": `let size = 0; for await (const chunk of (await fetch(home + "/repeat?text=ab&times=400000")).body) size += chunk.length; return size`,
    "a piped response": `let text = ""; const upper = new TransformStream({ transform: (bytes, c) => c.enqueue(Buffer.from(bytes).toString().toUpperCase()) });
      await (await fetch(home + "/repeat?text=ab&times=2")).body.pipeThrough(upper).pipeTo(new WritableStream({ write(part) { text += part } })); return text`,
    "a short body as text and as bytes": `const get = () => fetch(home + "/repeat?text=%EF%BB%BF%C3%A9&times=2");
      return [await (await get()).text(), [...(await (await get()).bytes())]]`,
    "an untidy URL": `return (await fetch(" " + home.toUpperCase() + "/a/../é b#part")).url`,
    clones: `const r = await fetch(home + "/repeat?text=%C3%A9&times=300000"), c = r.clone();
      return [(await r.text()).length, (await c.blob()).size, r.bodyUsed, await r.text().catch((e) => e.name)]`,
    "a cancelled clone": `const r = await fetch(home + "/repeat?text=a&times=590000"); r.clone().body.cancel(); return (await r.text()).length`,
    "a Request": `const first = new Request(home + "/x", { method: "POST", body: "b", headers: [["X-A", "1"], ["x-a", "2"]] });
      const echo = await (await fetch(first.clone())).json(); return [echo.body, echo.headers["x-a"], first.bodyUsed]`,
    "redirects by status": `const seen = []; for (const status of [301, 302, 303, 307, 308]) {
        const r = await fetch(home + "/go?to=/end&status=" + status, { method: "POST", body: "b" }), echo = await r.json();
        seen.push([r.redirected, r.url, echo.method, echo.body]);
      } return seen`,
    "redirect modes": `const url = home + "/go?to=/end", r = await fetch(url, { redirect: "manual" });
      return [r.status, r.headers.get("location"), await fetch(url, { redirect: "error" }).catch((e) => e.name), await fetch(home + "/loop").catch((e) => e.name)]`,
    "bad arguments": `return Promise.all([fetch("/relative"), fetch(home, { body: "x" }), fetch(home, { headers: { "a b": 1 } }), fetch(home, { method: "a b" })].map((p) => p.catch((e) => e.name)))`,
    "a connection that breaks": `return fetch(home + "/broken").then((r) => r.text()).catch((e) => e.name)`,
    aborts: `const c = new AbortController(), pending = fetch(home + "/hold", { signal: AbortSignal.any([c.signal]) }); c.abort();
      return Promise.all([pending.catch((e) => e.name), fetch(home, { signal: AbortSignal.abort("why") }).catch((e) => e)])`,
  }),
)("as in Node: %s", async (_, code) => {
  const expected: unknown = JSON.parse(JSON.stringify(await new AsyncFunction(prelude + code)()));
  expect(await result({ code: prelude + code })).toEqual(expected);
});

test("a chunk's buffer holds that chunk and nothing else that the runner was sent", async () => {
  const code = `${prelude} const spare = [];
    for await (const chunk of (await fetch(home + "/repeat?text=a&times=" + params.times)).body) spare.push(chunk.buffer.byteLength - chunk.length);
    return Math.max(...spare)`;
  for (const times of [10, 1_000_000]) expect(await result({ code, params: { times } })).toBe(0);
});

test("a chunk is delivered before the body ends, and cancelling closes the connection", async () => {
  const arrived = nextHeld();
  const code = `${prelude} for await (const chunk of (await fetch(home + "/hold?stream")).body) return Buffer.from(chunk).toString()`;
  const finished = result({ code });
  let response = await arrived;
  while (!response.req.url?.endsWith("stream")) response = await nextHeld();
  const closed = once(response, "close");
  response.write("early");
  expect(await finished).toBe("early");
  await closed;
});

test("a wrong content-length is put right", async () => {
  const code = `${prelude} return (await fetch(home, { method: "POST", body: "é", headers: { "Content-Length": 1 } })).json()`;
  expect(await result({ code, timeoutMs: 5000 })).toMatchObject({ body: "é", headers: { "content-length": "2" } });
});

test("credentials follow a redirect within an origin only", async () => {
  const code = `${prelude} const headers = { authorization: "a", cookie: "c", "x-api-key": "k", "x-mine": {{PASS}}, "x-trace": "t" };
    return Promise.all([home, other].map(async (to) => { const echo = await (await fetch(home + "/go?to=" + to, { headers })).json();
      return Object.keys(headers).filter((name) => name in echo.headers) }))`;
  expect(await result({ code, env: { PASS: "open-sesame" } })).toEqual([
    ["authorization", "cookie", "x-api-key", "x-mine", "x-trace"],
    ["x-trace"],
  ]);
});

test("a request that nobody awaits is sent, after the call out is on record", async () => {
  let seenBefore: boolean | undefined;
  const beforeCallOut = async (): Promise<void> => void (seenBefore = home.seen.includes("/parting"));
  await run({ code: `${prelude} fetch(home + "/parting")` }, { beforeCallOut });
  await executor.settled();
  expect([seenBefore, home.seen.includes("/parting")]).toEqual([false, true]);
});

describe("limits", () => {
  test.each([
    ["EGRESS_ALLOWLIST", "await fetch(outside)"],
    ["EGRESS_ALLOWLIST", 'await fetch(home + "/go?to=" + outside)'],
    ["http and https", 'await fetch(home + "/go?to=file:///missing")'],
    ["IVM_MAX_FETCH_URL_LENGTH", 'await fetch((home + "/").padEnd(301, "a"))'],
    ["IVM_MAX_FETCH_RESPONSE_CHARS", 'await (await fetch(home + "/repeat?text=a&times=600001")).json()'],
    ["IVM_MAX_FETCH_RESPONSE_BYTES", 'return (await fetch(home + "/packed?bytes=2000001")).bytes()'],
  ])("the error names %s: %s", async (named, code) => {
    expectRun(await run({ code: prelude + code }), failsWith("runtime_error", { message: containing(named), line: 2 }));
    expect(outside.seen).toEqual([]);
  });

  test("limits.calls counts requests, and not their redirects", async () => {
    const code = `${prelude} for (;;) await fetch(home + "/go?to=/counted")`;
    expectRun(
      await run({ code, limits: { calls: 3 } }),
      failsWith("runtime_error", { message: containing("limits.calls") }),
    );
    expect(home.seen.filter((url) => url === "/counted")).toHaveLength(3);
  });

  test("limits.egress holds at a redirect", async () => {
    const code = `${prelude} await fetch(home + "/go?to=" + other)`;
    const message = containing(`${other.host} is not allowed by limits.egress`);
    expectRun(await run({ code, limits: { egress: [home.host] } }), failsWith("runtime_error", { message }));
  });

  test("characters are counted as characters, and only for text", async () => {
    const code = `${prelude} return [(await (await fetch(home + "/repeat?text=%E2%82%AC&times=600000")).text()).length,
      (await (await fetch(home + "/packed?bytes=2000000")).arrayBuffer()).byteLength]`;
    expect(await result({ code })).toEqual([600_000, 2_000_000]);
  });
});
