import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { eventsOf, firstLog } from "./harness/events.ts";
import { startFnq } from "./harness/fnq.ts";
import { Http } from "./harness/http.ts";
import { Cleanup } from "./harness/processes.ts";
import { RedisServer } from "./harness/redis.ts";
import { Upstream } from "./harness/upstream.ts";

const cleanup = new Cleanup();
let api, otherApi, upstream;
let lastGate = 0;

const FOREVER = "console.log('go'); await new Promise(() => {})";

beforeAll(async () => {
  upstream = await Upstream.start(cleanup);
  const env = { ...(await RedisServer.start(cleanup)).env, MAX_BATCH_RESULT_BYTES: "1000000" };
  const worker = startFnq(cleanup, "worker", { ...env, WORKER_CONCURRENCY: "4", EGRESS_ALLOWLIST: upstream.host });
  [api, otherApi] = (await Promise.all([startFnq(cleanup, "api", env), startFnq(cleanup, "api", env), worker])).map(
    ({ url }) => new Http(url),
  );
});
afterAll(() => cleanup.close());

/** Takes every slot, and gives the way to free them. */
async function fillSlots() {
  const gate = `/gate/fill-${++lastGate}`;
  const runs = await Promise.all(
    [1, 2, 3, 4].map((n) => api.submit({ code: upstream.call(gate), tenant: `filler ${n}` })),
  );
  await upstream.reached(gate, 4);
  return () => {
    upstream.open(gate);
    return Promise.all(runs.map(({ id }) => api.outcome(id)));
  };
}

describe("waiting", () => {
  test("any API process answers for any run, at each stage", async () => {
    const free = await fillSlots();
    const { id } = await api.submit({ code: `console.log('in'); ${upstream.call("/gate/stages")} return 1` });
    expect(await otherApi.get(id)).toMatchObject({ status: "queued", attempts: 0, stdout: "", timeoutMs: 300_000 });
    await free();
    await firstLog(otherApi.url, id);
    expect(await otherApi.get(id)).toMatchObject({ status: "running", attempts: 1, stdout: "in\n" });

    const outcome = otherApi.outcome(id);
    upstream.open("/gate/stages");
    expect(await outcome).toMatchObject({ id, status: "succeeded", result: 1, engine: "isolate" });
    expect(await api.get(id)).toEqual(await outcome);
  });

  test("Prefer bounds the wait, and a caller that leaves does not cancel", async () => {
    const code = `${upstream.call("/gate/prefer")} return 1`;
    const bounded = await api.call("POST", "/v1/runs", { code }, { prefer: "wait=0.2" });
    expect(bounded.status).toBe(202);

    const leaving = new AbortController();
    const body = JSON.stringify({ code: `${upstream.call("/gate/prefer")} ${upstream.call("/after-leaving")}` });
    const left = fetch(`${api.url}/v1/runs`, { method: "POST", body, signal: leaving.signal }).catch(
      ({ name }) => name,
    );
    await upstream.reached("/gate/prefer", 2);
    leaving.abort();
    expect(await left).toBe("AbortError");

    upstream.open("/gate/prefer");
    await upstream.reached("/after-leaving");
    expect((await api.outcome(bounded.body.id)).result).toBe(1);
  });

  test("a large input arrives whole", async () => {
    const text = "é€".repeat(100_000);
    const run = await api.run({ code: "return [params.text, <b.n>]", params: { text }, blocks: { b: { n: 1 } } });
    expect(run.result).toEqual([text, 1]);
  });

  test("a result too large to publish arrives whole", async () => {
    expect((await api.run({ code: "return 'é'.repeat(3e6)" })).result).toBe("é".repeat(3e6));
  });
});

describe("events", () => {
  const code =
    "export default async function* () { console.log('a'); yield 1; console.log('b'); await apis.execute('gate'); yield 2; console.log('c'); return 3 }";

  test("come in order while the run goes on, and resume from any id", async () => {
    const { id } = await api.submit({
      profile: "agent",
      code,
      apis: { gate: { url: `http://${upstream.host}/gate/events` } },
    });
    const events = [];
    for await (const event of eventsOf(otherApi.url, id)) if (events.push(event) === 3) upstream.open("/gate/events");
    expect(events.map(({ event, data }) => [event, data.text ?? data.value ?? data.result])).toEqual([
      ["log", "a\n"],
      ["yield", 1],
      ["log", "b\n"],
      ["yield", 2],
      ["log", "c\n"],
      ["done", 3],
    ]);
    for (const [index, { id: from }] of events.entries()) {
      expect(await Array.fromAsync(eventsOf(api.url, id, from))).toEqual(events.slice(index + 1));
    }
  });

  test("of a short run are made from its outcome, masked", async () => {
    const run = await api.run({ code: "console.log({{KEY}})", env: { KEY: "a-secret-value" } });
    expect((await Array.fromAsync(eventsOf(api.url, run.id))).map(({ data }) => data)).toEqual([
      { text: "***\n" },
      run,
    ]);
  });
});

describe("clocks", () => {
  test("a run that outwaits its TTL, or its workflow, never starts", async () => {
    const free = await fillSlots();
    const code = upstream.call("/too-late");
    expect((await api.run({ code, ttlMs: 50 })).error).toEqual({
      code: "queue_ttl",
      message: expect.stringContaining("busy"),
    });
    expect((await api.run({ code, workflow: { id: "short", timeoutMs: 50 } })).error.code).toBe("workflow_deadline");
    await free();
    await api.run({ code: "" });
    expect(upstream.count("/too-late")).toBe(0);
  });

  test("a later run can shorten a workflow's deadline for those that are running, and cannot lengthen it", async () => {
    const { id } = await api.submit({ code: FOREVER, workflow: { id: "shortened", timeoutMs: 600_000 } });
    await firstLog(api.url, id);
    await api.submit({ code: "", workflow: { id: "shortened", deadline: new Date(Date.now() + 100).toISOString() } });
    expect(await api.outcome(id)).toMatchObject({
      status: "failed",
      stdout: "go\n",
      error: { code: "workflow_deadline" },
    });
    expect(await api.run({ code: "", workflow: { id: "shortened", timeoutMs: 600_000 } })).toMatchObject({
      attempts: 0,
      error: { code: "workflow_deadline" },
    });
  });
});

describe("cancelling", () => {
  test("a run, queued or running, keeps its logs; a finished one stays as it is", async () => {
    const running = await api.submit({ code: "console.log('go'); for (;;) {}" });
    await firstLog(api.url, running.id);
    const cancel = async ({ id }) => (await otherApi.call("POST", `/v1/runs/${id}/cancel`)).body;
    expect(await cancel(running)).toMatchObject({
      status: "cancelled",
      stdout: "go\n",
      engine: "isolate",
      error: { code: "cancelled" },
    });

    const free = await fillSlots();
    expect(await cancel(await api.submit({ code: "" }))).toMatchObject({ status: "cancelled", attempts: 0 });
    const [finished] = await free();
    expect(await cancel(finished)).toEqual(finished);
  });

  test("a workflow ends its runs, present and later, in one tenant only", async () => {
    const request = { code: FOREVER, tenant: "a/b", workflow: { id: "c:d/é" } };
    const batch = api.batch({ ...request, items: Array.from({ length: 3000 }, () => ({})) });
    const { id } = await api.submit({ ...request, code: "" });
    expect((await api.get(id)).status).toBeOneOf(["queued", "running", "succeeded"]);
    const cancel = async () =>
      (await api.call("POST", `/v1/workflows/${encodeURIComponent("c:d/é")}/cancel?tenant=a%2Fb`)).body;
    expect(await cancel()).toEqual({ cancelled: expect.any(Number) });

    expect(new Set((await batch).map(({ status }) => status))).toEqual(new Set(["cancelled"]));
    await api.outcome(id);
    expect(await cancel()).toEqual({ cancelled: 0 });
    expect((await api.run(request)).status).toBe("cancelled");
    expect((await api.run({ code: "", tenant: "a", workflow: { id: "b/c:d/é" } })).status).toBe("succeeded");
  });
});

describe("idempotency", () => {
  test("repeats through any API process get one run, within a tenant", async () => {
    const request = { code: `${upstream.call("/once")} return Math.random()` };
    const key = { "idempotency-key": "order 1" };
    const [first, ...repeats] = await Promise.all(
      Array.from({ length: 10 }, (_, n) => (n % 2 ? api : otherApi).run(request, key)),
    );
    expect(repeats).toEqual(repeats.map(() => first));
    expect(await api.submit(request, key)).toEqual(first);
    expect(upstream.count("/once")).toBe(1);
    expect((await api.call("POST", "/v1/runs", { ...request, env: { A: "1" } }, key)).status).toBe(409);
    expect((await api.run({ ...request, tenant: "other" }, key)).id).not.toBe(first.id);
  });

  test("covers a whole batch", async () => {
    const request = { code: "return Math.random()", items: [{}, {}] };
    const key = { "idempotency-key": "batch 1" };
    expect(await otherApi.batch(request, key)).toEqual(await api.batch(request, key));
  });
});

describe("batches", () => {
  test("lay each item over the shared inputs, and keep order", async () => {
    const runs = await api.batch({
      code: "if (params.n === 2) throw new Error('two'); return [params, <in put.x>, {{KEY}}]",
      params: { n: 0, shared: { a: 1 } },
      blocks: { input: { x: "shared" } },
      env: { KEY: "k" },
      items: [{}, { params: { n: 1, shared: { b: 2 } }, blocks: { "In Put": { x: "own" } } }, { params: { n: 2 } }],
    });
    expect(runs.map(({ result, error }) => result ?? error.message)).toEqual([
      [{ n: 0, shared: { a: 1 } }, "shared", "k"],
      [{ n: 1, shared: { b: 2 } }, "own", "k"],
      "two",
    ]);
    expect(await api.batch({ code: "", items: [] })).toEqual([]);
  });

  test("take large inputs, shared or an item's own, and can be repeated", async () => {
    const [shared, own] = ["é".repeat(70_000), "€".repeat(80_000)];
    const request = {
      code: "return [params.shared, params.own]",
      params: { shared },
      items: [{ params: { own } }, {}],
    };
    const key = { "idempotency-key": "large batch" };
    const runs = await api.batch(request, key);
    expect(runs.map(({ result }) => result)).toEqual([
      [shared, own],
      [shared, null],
    ]);
    expect(await otherApi.batch(request, key)).toEqual(runs);
  });

  test("count an item's TTL from their last progress", async () => {
    const items = Array.from({ length: 60 }, () => ({}));
    const runs = await api.batch({ code: "await new Promise((wake) => setTimeout(wake, 100))", ttlMs: 1500, items });
    expect(runs.filter(({ error }) => error)).toEqual([]);
    expect(runs.at(-1).timings.queuedMs).toBeGreaterThan(1500);
  });

  test("fail the items that finish past the limit on all results", async () => {
    const runs = await api.batch({ code: "return 'x'.repeat(400_000)", items: [{}, {}, {}] });
    expect(runs.flatMap(({ error }) => error ?? [])).toEqual([
      { code: "result_too_large", message: expect.stringContaining("MAX_BATCH_RESULT_BYTES") },
    ]);
  });
});

describe("named runs", () => {
  test("are seen as they were when the later run was accepted", async () => {
    const workflow = { id: "snapshot" };
    const step = (code) => ({ code, workflow, name: "Step" });
    await api.run(step("console.log('first'); return { n: 1 }"));
    const second = await api.submit(step(`${upstream.call("/gate/second")} return { n: 2 }`));
    await upstream.reached("/gate/second");
    // Its tenant's other slots are taken, so the reader starts only after the second step has finished.
    await Promise.all([1, 2].map(() => api.submit({ code: upstream.call("/gate/others") })));
    const reader = await api.submit({ code: "return [<step.result.n>, <step.stdout>]", workflow });
    upstream.open("/gate/second");
    await api.outcome(second.id);
    expect((await api.outcome(reader.id)).result).toEqual([1, "first\n"]);
    upstream.open("/gate/others");

    const code = "return <step.result.n>";
    expect((await api.run({ code, workflow })).result).toBe(2);
    expect((await api.run({ code, workflow, blocks: { STEP: { result: { n: 3 } } } })).result).toBe(3);
    await api.run(step("throw 1"));
    expect((await api.run({ code, workflow })).error.code).toBe("unknown_reference");
  });

  test("can be batches, whose result is the array of their items' results", async () => {
    const workflow = { id: "fan out" };
    const code = "console.log(params.n); if (params.n) return params.n * 2";
    await api.batch({ code, workflow, name: "each", items: [1, 0, 3].map((n) => ({ params: { n } })) });
    await api.batch({ code, workflow, name: "none", items: [] });
    const { result } = await api.run({ profile: "tool", code: "return [{{each}}, {{none.result}}]", workflow });
    expect(result).toEqual([{ result: [2, null, 6], stdout: "1\n0\n3\n" }, []]);
  });
});

describe("fairness", () => {
  test("one tenant gets nearly every slot, and another still gets in", async () => {
    const request = {
      code: upstream.call("/gate/loud"),
      tenant: "loud",
      items: Array.from({ length: 20 }, () => ({})),
    };
    const loud = api.batch(request);
    await upstream.reached("/gate/loud", 3);
    expect((await api.run({ code: "return 1", tenant: "quiet" })).result).toBe(1);
    expect(upstream.count("/gate/loud")).toBe(3);
    upstream.open("/gate/loud");
    await loud;
  });

  test("is by worker-seconds, not by the number of runs", async () => {
    const free = await fillSlots();
    const code =
      "const from = Date.now(); await new Promise((wake) => setTimeout(wake, params.ms)); return [from, Date.now()]";
    const flood = (tenant, ms) =>
      api.batch({ code, tenant, params: { ms }, items: Array.from({ length: 4000 / ms }, () => ({})) });
    const floods = Promise.all([flood("long", 200), flood("short", 40)]);
    await free();

    const spans = (await floods).map((runs) => runs.map(({ result }) => result));
    const bothWaitingUntil = Math.min(...spans.map((each) => Math.max(...each.map(([from]) => from))));
    const [long, short] = spans.map((each) =>
      each.reduce((sum, [from, to]) => sum + Math.max(Math.min(to, bothWaitingUntil) - from, 0), 0),
    );
    // By count it would be five to one.
    expect(long / short).toBeGreaterThan(0.5);
    expect(long / short).toBeLessThan(2.5);
  });
});
