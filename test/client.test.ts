import { ConnectionError, Fnq, type FnqOptions, RefusedError, RunFailedError } from "@fnq/client";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startFnq } from "./harness/fnq.ts";
import { Cleanup, freePort } from "./harness/processes.ts";
import { FaultyProxy } from "./harness/proxy.ts";
import { Upstream } from "./harness/upstream.ts";

const apiKey = "key-0123456789abcdef";
const cleanup = new Cleanup();
let upstream: Upstream;
let url: string;
let fnq: Fnq;

beforeAll(async () => {
  upstream = await Upstream.start(cleanup);
  const env = { API_KEYS: `me:${apiKey}`, EGRESS_ALLOWLIST: upstream.host, MAX_QUEUED_RUNS_PER_TENANT: "3" };
  ({ url } = await startFnq(cleanup, "dev", env));
  fnq = new Fnq({ url: `${url}/`, apiKey });
});
afterAll(() => cleanup.close());

/** A client that calls `answered` with each response. */
function watched(answered: (response: Response) => void, options?: Partial<FnqOptions>): Fnq {
  const watching: typeof fetch = async (...args) => {
    const response = await fetch(...args);
    answered(response);
    return response;
  };
  return new Fnq({ url, apiKey, fetch: watching, ...options });
}

async function behindProxy(): Promise<[Fnq, FaultyProxy]> {
  const proxy = await FaultyProxy.start(cleanup, Number(new URL(url).port));
  return [new Fnq({ url: `http://127.0.0.1:${proxy.port}`, apiKey }), proxy];
}

function loseNextAnswer(proxy: FaultyProxy): void {
  proxy.passes = () => {
    proxy.passes = () => true;
    proxy.cut();
    return false;
  };
}

test("run gives a failed run, and result throws it", async () => {
  expect(await fnq.result({ code: "return params.a", params: { a: [1] } })).toEqual([1]);
  expect(await fnq.run({ code: "null.x" })).toMatchObject({ status: "failed", error: { line: 1 } });
  const error = await fnq.result({ code: "null.x" }).catch((thrown: unknown) => thrown);
  expect(error).toBeInstanceOf(RunFailedError);
  expect(error).toMatchObject({ code: "runtime_error", run: { status: "failed" } });
});

test("check, get and both cancels", async () => {
  expect(await fnq.check({ code: "return (" })).toMatchObject({ ok: false, diagnostics: [{ code: "syntax_error" }] });
  const request = { code: upstream.call("/gate/never"), tenant: "a&b", workflow: { id: "w/1?" } };
  const [first, second] = await Promise.all([fnq.submit(request), fnq.submit(request)]);
  expect((await fnq.cancel(first.id)).status).toBe("cancelled");
  expect((await fnq.get(second.id)).status).toMatch(/queued|running/);
  expect(await fnq.cancelWorkflow("w/1?", { tenant: "a&b" })).toBe(1);
  expect((await fnq.wait(second.id)).status).toBe("cancelled");
});

test("a long run or batch is waited for in short requests", async () => {
  for (const gate of ["/gate/run", "/gate/batch"]) {
    let answers = 0;
    const client = watched(() => ++answers === 3 && upstream.open(gate), { holdSeconds: 0.05 });
    const request = { code: `${upstream.call(gate)} return params.n`, params: { n: 1 } };
    const runs =
      gate === "/gate/run"
        ? [await client.run(request)]
        : await client.batch({ ...request, items: [{}, { params: { n: 2 } }] });
    expect(runs.map(({ result }) => result)).toEqual(gate === "/gate/run" ? [1] : [1, 2]);
    expect(upstream.count(gate)).toBe(runs.length);
  }
});

test("when an answer is lost, the request is sent again and the function runs once", async () => {
  const [client, proxy] = await behindProxy();
  loseNextAnswer(proxy);
  expect(await client.result({ code: `${upstream.call("/once")} return 1` })).toBe(1);
  expect(upstream.count("/once")).toBe(1);

  loseNextAnswer(proxy);
  const unkeyed = client.run({ code: upstream.call("/unkeyed") }, { idempotencyKey: false });
  await expect(unkeyed).rejects.toBeInstanceOf(ConnectionError);
  expect(upstream.count("/unkeyed")).toBe(1);
});

test("only the keys that the client makes are scoped to its retries", async () => {
  const sent: Headers[] = [];
  const recording: typeof fetch = (input, init) => {
    sent.push(new Headers(init?.headers));
    return fetch(input, init);
  };
  const client = new Fnq({ url, apiKey, fetch: recording });
  for (const idempotencyKey of [undefined, undefined, "mine", false] as const) {
    await client.run({ code: "" }, { idempotencyKey });
  }
  expect(sent.map((headers) => headers.get("idempotency-scope"))).toEqual(["retries", "retries", null, null]);
  expect(new Set(sent.map((headers) => headers.get("idempotency-key"))).size).toBe(4);
});

test("a full queue is tried again", async () => {
  const full = { code: upstream.call("/gate/full"), tenant: "busy" };
  await Promise.all([1, 2, 3].map(() => fnq.submit(full)));
  const statuses: number[] = [];
  const client = watched(({ status }) => statuses.push(status) && upstream.open("/gate/full"));
  expect(await client.result({ code: "return 1", tenant: "busy" })).toBe(1);
  expect(statuses[0]).toBe(429);
});

test("a broken stream is resumed, and says nothing twice", async () => {
  const [client, proxy] = await behindProxy();
  const { id } = await client.submit({
    profile: "agent",
    code: `export default async function* () { console.log("é"); yield 1; await apis.execute("gate"); yield 2; return 3 }`,
    apis: { gate: { url: `http://${upstream.host}/gate/stream` } },
  });
  const events = [];
  for await (const event of client.stream(id)) {
    if (events.push(event) !== 2) continue;
    proxy.cut();
    upstream.open("/gate/stream");
  }
  expect(events).toMatchObject([
    { type: "log", text: "é\n" },
    { type: "yield", value: 1 },
    { type: "yield", value: 2 },
    { type: "done", run: { result: 3 } },
  ]);
});

test("an abort ends the call with its reason, and the run goes on", async () => {
  const { id } = await fnq.submit({ code: `console.log(1); ${upstream.call("/gate/abort")} return 1` });
  const controller = new AbortController();
  const { signal } = controller;
  const events = fnq.stream(id, { signal });
  await events.next();
  const calls = Promise.allSettled([fnq.wait(id, { signal }), events.next()]);
  controller.abort("enough");
  expect(await calls).toEqual([1, 2].map(() => ({ status: "rejected", reason: "enough" })));
  upstream.open("/gate/abort");
  expect((await fnq.wait(id)).result).toBe(1);
});

test("errors are typed, and a refusal is not sent again", async () => {
  let answers = 0;
  const refused = await watched(() => answers++, { apiKey: "wrong" })
    .run({ code: "" })
    .catch((thrown: unknown) => thrown);
  expect(refused).toBeInstanceOf(RefusedError);
  expect([refused, answers]).toMatchObject([{ status: 401, code: "unauthorized" }, 1]);

  const { id } = await fnq.run({ code: "1" }, { idempotencyKey: "k" });
  await expect(fnq.run({ code: "2" }, { idempotencyKey: "k" })).rejects.toMatchObject({
    code: "idempotency_conflict",
    id,
  });
  await expect(fnq.stream("absent").next()).rejects.toMatchObject({ code: "not_found" });

  const down = new Fnq({ url: `http://127.0.0.1:${await freePort()}`, retries: 1 });
  await expect(down.get("x")).rejects.toThrow(/Cannot reach fnq.*ECONNREFUSED/);
  await expect(new Fnq({ url: `http://${upstream.host}` }).get("x")).rejects.toThrow(/not as fnq does/);
  expect(() => new Fnq({ url: "localhost:8080" })).toThrow(/url must be/);
});
