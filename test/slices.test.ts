// A batch's small items are stored and run many at a time. No caller may be able to tell.
import { SLICE_ITEMS } from "@fnq/engine";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { expectConsistent, Stored } from "../packages/queue/test/invariants.ts";
import { startFnq } from "./harness/fnq.ts";
import { Http } from "./harness/http.ts";
import { Cleanup } from "./harness/processes.ts";
import { dumpRedis } from "./harness/redis-dump.ts";
import { RedisServer } from "./harness/redis.ts";
import { Upstream } from "./harness/upstream.ts";

const NUMBERS = Array.from({ length: 2 * SLICE_ITEMS + 3 }, (_, n) => n);
const items = NUMBERS.map((n) => ({ params: { n } }));
const cleanup = new Cleanup();
let api, redis, upstream;

const stored = async () => new Stored(await dumpRedis(redis.client), "{fnq}:");
const submit = async (request) => (await api.call("POST", "/v1/batches?wait=false", { items, ...request })).body;
const get = async (path) => (await api.call("GET", path)).body;

beforeAll(async () => {
  [redis, upstream] = await Promise.all([RedisServer.start(cleanup), Upstream.start(cleanup)]);
  api = new Http((await startFnq(cleanup, "api", { ...redis.env, MAX_BATCH_RESULT_BYTES: "500000" })).url);
});
afterEach(async () => expectConsistent(await stored()));
afterAll(() => cleanup.close());

describe("with no worker", () => {
  test("an item is queued, and can be cancelled alone, but its slice is nobody's to see", async () => {
    const { id } = await submit({ code: "return 1" });
    expect((await stored()).named(`run:${id}`)).toHaveLength(2 + 3);
    expect(await api.get(`${id}-40`)).toMatchObject({ id: `${id}-40`, status: "queued", attempts: 0 });
    for (const alias of ["0+", "040", "40.0"]) {
      expect((await api.call("GET", `/v1/runs/${id}-${alias}`)).status).toBe(404);
      expect((await api.call("POST", `/v1/runs/${id}-${alias}/cancel`)).status).toBe(404);
    }
    expect((await api.call("POST", `/v1/runs/${id}-40/cancel`)).body.status).toBe("cancelled");
    expect(await get(`/v1/batches/${id}`)).toMatchObject({ queued: items.length - 1, cancelled: 1 });
    expect((await api.call("POST", `/v1/batches/${id}/cancel`)).body.cancelled).toBe(items.length);
  });

  test("each item meets its TTL, and its workflow's cancellation", async () => {
    const expired = await api.batch({ code: "", items, ttlMs: 50 });
    expect(expired.map(({ error }) => error.code)).toEqual(NUMBERS.map(() => "queue_ttl"));
    const { id } = await submit({ code: "", workflow: { id: "doomed" } });
    expect((await api.call("POST", "/v1/workflows/doomed/cancel")).body).toEqual({ cancelled: items.length });
    expect(await get(`/v1/batches/${id}`)).toMatchObject({ cancelled: items.length, finished: true });
  });
});

describe("with a worker", () => {
  beforeAll(() => startFnq(cleanup, "worker", { ...redis.env, EGRESS_ALLOWLIST: upstream.host }));

  test("each item has its own inputs, logs, times, summary and usage", async () => {
    const code = `
      params.seen.push(params.n);
      console.log("élément", params.n, {{KEY}});
      let sum = 0;
      for (let n = params.n === 5 ? 3e6 : 0; n > 0; n--) sum += n;
      return params.seen`;
    const request = { code, items, params: { seen: [] }, env: { KEY: "a long secret" }, tenant: "own" };
    const { id, runs } = (await api.call("POST", "/v1/batches", request)).body;
    expect(runs).toMatchObject(
      NUMBERS.map((n) => ({ id: `${id}-${n}`, result: [n], stdout: `élément ${n} ***\n`, attempts: 1 })),
    );
    expect((await stored()).hash(`run:${id}-0+`).state).toBe("succeeded");
    const cpuMs = runs.map(({ timings }) => timings.cpuMs);
    expect(cpuMs[5]).toBeGreaterThan(5 * cpuMs.toSorted((a, b) => a - b)[SLICE_ITEMS]);

    expect((await get(`/v1/batches/${id}/runs`)).runs).toEqual(runs);
    const listed = (await get("/v1/runs?tenant=own")).runs;
    expect(listed.map((run) => run.id).sort()).toEqual(runs.map((run) => run.id).sort());
    const [usage] = (await get("/v1/usage?tenant=own")).usage;
    expect(usage.runs).toBe(items.length);
    expect(usage.cpuMs).toBeCloseTo(cpuMs.reduce((sum, ms) => sum + ms));
  });

  test.each([
    ["throws", "throw new Error('no')", { error: { code: "runtime_error", line: 1 } }],
    ["runs away", "for (;;);", { error: { code: "timeout" } }],
    [
      "fills its memory",
      "for (const all = []; ; ) all.push(new Array(1e6).fill(0))",
      { error: { code: "memory_limit" } },
    ],
    ["patches a built-in", "{ Array.prototype.own = 7; return [].own }", { result: 7 }],
    ["gives much", "return 'x'.repeat(100_000)", { result: "x".repeat(100_000) }],
  ])("an item that %s does so alone", async (tenant, misdeed, expected) => {
    const code = `if (params.n === 7) ${misdeed}\nconsole.log(params.n); return [].own ?? params.n`;
    const runs = await api.batch({ code, items, tenant, timeoutMs: tenant === "runs away" ? 2000 : 20_000 });
    expect(runs).toMatchObject(NUMBERS.map((n) => (n === 7 ? expected : { result: n, stdout: `${n}\n`, attempts: 1 })));
  });

  test("items that call out do so once each, within the batch's concurrency and in order", async () => {
    const code = `await fetch("http://${upstream.host}/item/" + params.n)`;
    const runs = await api.batch({ code, items, concurrency: 1 });
    expect(NUMBERS.map((n) => upstream.count(`/item/${n}`))).toEqual(NUMBERS.map(() => 1));
    const ends = runs.map(({ endedAt }) => endedAt);
    expect(ends).toEqual(ends.toSorted());
  });

  test("a named batch reads earlier steps, and later ones read it", async () => {
    const workflow = { id: "steps" };
    await api.run({ code: "return 100", workflow, name: "base" });
    await api.batch({ code: "return <base.result> + params.n", workflow, name: "each", items });
    expect((await api.run({ code: "return <each.result>", workflow })).result).toEqual(NUMBERS.map((n) => 100 + n));
  });

  test("only the items that are past the limit on all results fail", async () => {
    const runs = await api.batch({ code: "return 'x'.repeat(9700)", items });
    const codes = runs.map(({ error }) => error?.code ?? "none");
    expect(Object.keys(Object.groupBy(codes, String)).sort()).toEqual(["none", "result_too_large"]);
    expect(codes.filter((code) => code === "none")).toHaveLength(50);
  });

  test("a slice's outcomes stay pinned until the last of them has been received", async () => {
    const { id } = await submit({ code: "return params.n", tenant: "collector" });
    await get(`/v1/batches/${id}?wait=true`);
    const isPinned = async (first) => "charge" in (await stored()).hash(`run:${id}-${first}+`);
    await get(`/v1/batches/${id}/runs?offset=1`);
    await expect.poll(() => isPinned(SLICE_ITEMS)).toBe(false);
    expect(await isPinned(0)).toBe(true);
    await api.get(`${id}-0`);
    await expect.poll(() => isPinned(0)).toBe(false);
  });
});
