// One tenant's load on Redis and on the API, within every limit, costs only that tenant.
import { once } from "node:events";
import { connect } from "node:net";
import { afterEach, describe, expect, test } from "vitest";
import { startFnq } from "./harness/fnq.ts";
import { Http } from "./harness/http.ts";
import { Cleanup } from "./harness/processes.ts";
import { RedisServer } from "./harness/redis.ts";
import { Upstream } from "./harness/upstream.ts";

const MB = 1_000_000;
const cleanup = new Cleanup();
afterEach(() => cleanup.close());

async function start(env = {}, ...redisOptions) {
  const [redis, upstream] = await Promise.all([RedisServer.start(cleanup, ...redisOptions), Upstream.start(cleanup)]);
  const settings = { ...redis.env, EGRESS_ALLOWLIST: upstream.host, RUNNER_PROCESSES: "1", ...env };
  const api = new Http((await startFnq(cleanup, "dev", settings)).url);
  const expectQuietServed = async () => expect((await api.run({ tenant: "quiet", code: "return 1" })).result).toBe(1);
  const metric = async (name) => Number((await api.call("GET", "/metrics")).text.split(`\n${name} `)[1].split("\n")[0]);
  return { redis, upstream, api, expectQuietServed, metric };
}

const until = (read) => expect.poll(read, { timeout: 25_000, interval: 50 });
const times = (length, work) => Promise.all(Array.from({ length }, (_, n) => work(n)));
const returning = (chars, rest) => ({ tenant: "heavy", code: `return "x".repeat(${chars})`, ...rest });
const items = (length) => Array.from({ length }, () => ({}));

describe("what Redis keeps", () => {
  const SMALL = { MAX_KEPT_BYTES: String(8 * MB) };

  test("received outcomes go first, from the tenant that keeps most, and their keys never run again", async () => {
    const { api, upstream } = await start(SMALL);
    const quiet = await api.run({ tenant: "quiet", code: "return 1" });
    const request = returning(MB, { code: `${upstream.call("/once")} return "x".repeat(${MB})` });
    const { id } = await api.run(request, { "idempotency-key": "k" });
    const unread = await api.submit(returning(MB));
    for (let n = 0; n < 12; n++) await api.run(returning(MB), { "idempotency-key": `later ${n}` });

    expect((await api.call("GET", `/v1/runs/${id}`)).status).toBe(404);
    const repeat = await api.call("POST", "/v1/runs", request, { "idempotency-key": "k" });
    expect([repeat.status, repeat.body.error.id, upstream.count("/once")]).toEqual([410, id, 1]);
    expect(await api.get(quiet.id)).toEqual(quiet);
    expect((await api.outcome(unread.id)).result).toHaveLength(MB);
  });

  test.each(["first to last", "last to first"])(
    "uncollected outcomes hold up their tenant, and can be collected %s",
    async (order) => {
      const { api, metric, expectQuietServed } = await start(SMALL);
      const { runs } = (
        await api.call("POST", "/v1/batches?wait=false", returning(MB, { items: items(10), concurrency: 6 }))
      ).body;
      await until(() => metric("fnq_worker_buffers_used_bytes")).toBeGreaterThan(5 * MB);
      await until(
        async () => (await api.call("POST", "/v1/runs?wait=false", returning(1))).body.error?.message,
      ).toContain("MAX_KEPT_BYTES");
      await expectQuietServed();
      expect(await metric('fnq_queue_runs{state="held_back"}')).toBeGreaterThan(0);
      for (const { id } of order === "first to last" ? runs : runs.toReversed())
        expect(await api.outcome(id)).toMatchObject({ result: "x".repeat(MB), attempts: 1 });
    },
  );

  test("a batch whose results are several times its tenant's share is answered whole", async () => {
    const { api } = await start({ MAX_KEPT_BYTES: String(24 * MB) });
    const runs = await api.batch(returning(200_000, { items: items(200) }));
    expect(runs.map(({ result }) => result.length)).toEqual(runs.map(() => 200_000));
  });

  test("a result that could never be kept fails, and says why", async () => {
    const { api } = await start(SMALL);
    expect((await api.run(returning(9 * MB))).error).toMatchObject({
      code: "result_too_large",
      message: expect.stringContaining("MAX_KEPT_BYTES"),
    });
  });

  test.each([
    { runs: "can be repeated are", callsOut: false, ends: ["succeeded"] },
    { runs: "have called out fail", callsOut: true, ends: ["memory_limit", "succeeded"] },
  ])("when neither Redis nor the worker has room for results, runs that $runs", async ({ callsOut, ends }) => {
    const { api, upstream, metric, expectQuietServed } = await start({ ...SMALL, WORKER_MEMORY_MB: "1024" });
    const at = Date.now() + 3000;
    const code = `${callsOut ? upstream.call("/effect") : ""}
      await new Promise((wake) => setTimeout(wake, ${at} + 50 * params.n - Date.now()));
      return "x".repeat(${3 * MB})`;
    const ids = await times(30, async (n) => (await api.submit({ tenant: "heavy", code, params: { n } })).id);
    const failures = async () => (await api.call("GET", "/v1/runs?status=failed")).body.runs.length;
    await until(callsOut ? failures : () => metric('fnq_runs_released_total{reason="repeat"}')).toBeGreaterThan(0);
    await expectQuietServed();
    const runs = await Promise.all(ids.map((id) => api.outcome(id)));
    expect(new Set(runs.map(({ status, error }) => error?.code ?? status))).toEqual(new Set(ends));
    expect(upstream.count("/effect")).toBe(callsOut ? 30 : 0);
  });

  test("queued inputs and stored logs stay within a tenant's share of maxmemory", async () => {
    const { api, redis, upstream, expectQuietServed } = await start({}, "--maxmemory", "40mb");
    const logging = `console.log("x".repeat(900_000)); ${upstream.call("/gate/logs")}`;
    const loggers = await times(20, () => api.submit({ tenant: "logger", code: logging }));
    await upstream.reached("/gate/logs", 20);
    const request = { tenant: "heavy", code: upstream.call("/gate/inputs"), params: { text: "x".repeat(MB) } };
    const statuses = await times(40, async () => (await api.call("POST", "/v1/runs?wait=false", request)).status);
    expect(new Set(statuses)).toEqual(new Set([202, 429]));
    await expectQuietServed();
    upstream.open("/gate/logs");
    for (const { id } of loggers) expect((await api.outcome(id)).stdout).toHaveLength(900_001);
    expect(Number(/used_memory_peak:(\d+)/.exec(await redis.client.info())[1])).toBeLessThan(40 * 2 ** 20);
  });

  test("a key that is only for retries is kept as long as any outcome, and a caller's own for a day", async () => {
    const { api, redis } = await start();
    await api.run({ code: "", tenant: "a" }, { "idempotency-key": "k", "idempotency-scope": "retries" });
    await api.run({ code: "", tenant: "b" }, { "idempotency-key": "k" });
    const keys = (await redis.client.keys("{fnq}:idempotency:*")).sort();
    expect(await Promise.all(keys.map(async (key) => Math.round((await redis.client.ttl(key)) / 60)))).toEqual([
      15, 1440,
    ]);
  });
});

describe("a tenant's runs", () => {
  test("keep to the concurrency of its latest request", async () => {
    const { api, upstream, metric, expectQuietServed } = await start();
    const submit = (concurrency) =>
      api.submit({ tenant: "plan", limits: { concurrency }, code: upstream.call("/gate/plan") });
    await times(6, () => submit(2));
    await upstream.reached("/gate/plan", 2);
    await expectQuietServed();
    expect([upstream.count("/gate/plan"), await metric('fnq_queue_runs{state="held_back"}')]).toEqual([2, 4]);
    await submit(5);
    await upstream.reached("/gate/plan", 5);
    expect(await metric('fnq_queue_runs{state="running"}')).toBe(5);
  });

  test("take turns with its batch", async () => {
    const { api } = await start({ WORKER_CONCURRENCY: "4" });
    const nap = "await new Promise((wake) => setTimeout(wake, 100))";
    const { id } = (await api.call("POST", "/v1/batches?wait=false", { code: nap, items: items(3000) })).body;
    expect((await api.run({ code: "return 1" })).result).toBe(1);
    expect((await api.call("GET", `/v1/batches/${id}`)).body.queued).toBeGreaterThan(2000);
  });

  test("see what each name stood for when they were accepted, with no copy of the names", async () => {
    const { api, redis, upstream } = await start();
    const workflow = { id: "w" };
    await times(100, (n) => api.run({ workflow, name: `Step ${n}`, code: `return ${n}` }));
    // This batch runs one item at a time, so its second starts long after it was accepted.
    const code = `if (params.first) ${upstream.call("/gate/names")} return <step 7.result>`;
    const batch = { workflow, code, concurrency: 1, items: [{ params: { first: true } }, {}] };
    const { id } = (await api.call("POST", "/v1/batches?wait=false", batch)).body;
    await api.run({ workflow, name: "step 7", code: `return "x".repeat(100_000)` });
    expect(JSON.stringify(await redis.client.hgetall(`{fnq}:batch:${id}`))).not.toContain("Step 8");
    upstream.open("/gate/names");
    expect((await api.outcome(`${id}-1`)).result).toBe(7);
    expect((await api.run({ workflow, code: "return <step7.result>.length" })).result).toBe(100_000);
  });
});

describe("the API's memory", () => {
  /** Sends the head of a request and some of its body, and reads nothing. */
  async function rawRequest(api, head, body = "") {
    const socket = connect(Number(new URL(api.url).port), "127.0.0.1").on("error", () => {});
    cleanup.add(() => socket.destroy());
    await once(socket, "connect");
    socket.write(`${head}\r\nhost: 127.0.0.1\r\n\r\n${body}`);
    return socket;
  }
  const upload = (api, sent) =>
    rawRequest(api, `POST /v1/runs HTTP/1.1\r\ncontent-length: ${30 * MB}`, " ".repeat(sent));
  const large = (chars) => ({ code: "return params.text.length", params: { text: "x".repeat(chars) } });

  test("is not held by uploads that are only declared, and not for long by those that stall", async () => {
    const { api, metric, expectQuietServed } = await start();
    await times(20, () => upload(api, 10));
    expect(await metric("fnq_api_transfers_used_bytes")).toBe(0);
    const stalled = await times(4, () => upload(api, 100_000));
    await until(() => metric("fnq_api_transfers_waiting")).toBeGreaterThan(0);
    await expectQuietServed();
    expect((await api.run(large(MB))).result).toBe(MB);
    expect((await api.run(large(20 * MB))).result).toBe(20 * MB);
    expect(String(await Promise.any(stalled.map((socket) => once(socket, "data"))))).toMatch(
      /^HTTP\/1.1 408[^]*upload_stalled/,
    );

    for (const socket of stalled) socket.destroy();
    await until(() => metric("fnq_api_transfers_used_bytes")).toBe(0);
  });

  test("is not held for long by readers that do not read", async () => {
    const { api, metric } = await start();
    const [heavy, quiet] = await Promise.all([
      api.run(returning(15 * MB)),
      api.run(returning(MB, { tenant: "quiet" })),
    ]);
    await times(8, () => rawRequest(api, `GET /v1/runs/${heavy.id} HTTP/1.1`));
    await until(() => metric("fnq_api_transfers_waiting")).toBeGreaterThan(0);
    expect(await api.get(quiet.id)).toEqual(quiet);
    expect((await api.get(heavy.id)).result).toHaveLength(15 * MB);
    expect(await metric("fnq_api_transfers_stalled_total")).toBeGreaterThan(0);
  });

  test("takes a large body of unknown length, and refuses one that is too long", async () => {
    const { api } = await start({ MAX_REQUEST_BYTES: String(MB) });
    const post = (chars) =>
      fetch(`${api.url}/v1/runs`, {
        method: "POST",
        body: new Blob([JSON.stringify(large(chars))]).stream(),
        duplex: "half",
      });
    for (const chars of [10, 66_000, 900_000]) expect((await (await post(chars)).json()).result).toBe(chars);
    expect((await post(MB)).status).toBe(413);
  });
});
