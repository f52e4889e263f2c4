// Single runs of a quick program that arrive together are stored and run as one slice. No caller may be able to tell.
import { SLICE_ITEMS } from "@fnq/engine";
import { Keyring, Producer } from "@fnq/queue";
import { readRunRequest } from "@fnq/requests";
import { readSettings } from "@fnq/settings";
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { expectConsistent, Stored } from "../packages/queue/test/invariants.ts";
import { startFnq, TEST_KEY } from "./harness/fnq.ts";
import { Cleanup } from "./harness/processes.ts";
import { dumpRedis } from "./harness/redis-dump.ts";
import { RedisServer } from "./harness/redis.ts";

const cleanup = new Cleanup();
const numbers = (length) => Array.from({ length }, (_, n) => n);
const code = `
    if (params.does === "throw") throw new Error("mine");
    while (params.does === "loop");
    console.log(params.n, {{KEY}});
    return [params.n, environmentVariables.WHO]`;
const TEN = numbers(10);
const gives = (n, who = "a") => ({ status: "succeeded", result: [n, who], stdout: `${n} ***\n`, attempts: 1 });
let redis, producer, worker;

const request = (tenant, n, { does, who = "a", ...rest } = {}) => ({
  code,
  tenant,
  params: { n, does },
  env: { KEY: "a long secret", WHO: who },
  timeoutMs: 2000,
  ...rest,
});
/** Through the producer, as only then are they sure to arrive in one turn of the event loop. */
const submitAll = (requests) =>
  Promise.allSettled(requests.map((each) => producer.submit(readRunRequest(JSON.stringify(each), settings), origin)));
const start = async (requests) => (await submitAll(requests)).map(({ value }) => value);
const outcomesOf = (waits) => Promise.all(waits.map(async ({ result }) => JSON.parse((await result).text)));
const slicesOf = (waits) =>
  Object.values(Object.groupBy(waits, ({ id }) => id.slice(0, -2))).map(({ length }) => length);
const [settings, origin] = [readSettings({ MAX_QUEUED_RUNS_PER_TENANT: "40" }), { caller: "" }];

async function runUntilQuick(tenant) {
  const isQuick = async () => (await (await start([request(tenant, 0)]))[0].result).sliceSize === SLICE_ITEMS;
  await vi.waitUntil(isQuick, { timeout: 20_000, interval: 1 });
}

beforeAll(async () => {
  redis = await RedisServer.start(cleanup);
  const options = { target: { url: redis.env.REDIS_URL }, namespace: "fnq", keyring: new Keyring([TEST_KEY]) };
  producer = new Producer({ ...options, observer: {} }, settings);
  cleanup.add(() => producer.close());
  [worker] = await Promise.all([startFnq(cleanup, "worker", redis.env), producer.open()]);
});
afterAll(() => cleanup.close());
afterEach(async () => expectConsistent(new Stored(await dumpRedis(redis.client), "{fnq}:")));

test("they share a record if only their inputs differ, and each has its own outcome and summary", async () => {
  await runUntilQuick("alike");
  const kinds = [{}, { who: "b" }, { ttlMs: 50_000 }, { metadata: { own: "1" } }, { limits: { memoryMb: 64 } }];
  const waits = await start(TEN.map((n) => request("alike", n, kinds[n % 5])));
  const runs = await outcomesOf(waits);
  expect(runs).toMatchObject(TEN.map((n) => ({ id: waits[n].id, ...gives(n, n % 5 === 1 ? "b" : "a") })));
  expect(runs.map(({ metadata }) => metadata?.own)).toEqual(TEN.map((n) => (n % 5 === 3 ? "1" : undefined)));
  expect(slicesOf(waits)).toEqual([2, 2, 2, 2, 2]);
  expect(await redis.client.hget(`{fnq}:run:${waits[0].id}+`, "state")).toBe("succeeded");
  for (const run of runs) expect(JSON.parse((await producer.read("", run.id)).text)).toEqual(run);
  await expect(producer.read("another caller", waits[5].id)).rejects.toMatchObject({ code: "not_found" });
  const listed = JSON.stringify(await producer.list("", { tenant: "alike" }, { limit: 10 }));
  for (const { id } of runs) expect(listed).toContain(id);
});

test("they are not sliced until their program has been quick, nor in a workflow", async () => {
  const first = await start(TEN.map((n) => request("new", n)));
  await outcomesOf(first);
  await runUntilQuick("new");
  const steps = await start(TEN.map((n) => request("new", n, { workflow: { id: "w" } })));
  expect(await outcomesOf(steps)).toMatchObject(TEN.map((n) => gives(n)));
  expect([slicesOf(first).length, slicesOf(steps).length]).toEqual([10, 10]);
});

test.for([
  ["throw", { code: "runtime_error", message: "mine", line: 2 }],
  ["loop", { code: "timeout" }],
])("one that does a %s fails alone", async ([does, error]) => {
  await runUntilQuick(does);
  const waits = await start(TEN.map((n) => request(does, n, { does: n === 3 && does })));
  expect(slicesOf(waits)).toEqual([10]);
  expect(await outcomesOf(waits)).toMatchObject(TEN.map((n) => (n === 3 ? { error } : gives(n))));
});

test("they fill the queue to its limit and no further, and each can be read and cancelled alone", async () => {
  await runUntilQuick("waits");
  process.kill(worker.pid, "SIGSTOP");
  onTestFinished(() => process.kill(worker.pid, "SIGCONT"));
  const few = await start(TEN.map((n) => request("waits", n)));
  const beyond = `${few[0].id.slice(0, -2)}0a`;
  await producer.cancel("", beyond);
  await expect(producer.read("", beyond)).rejects.toMatchObject({ code: "not_found" });
  expect(JSON.parse((await producer.read("", few[9].id)).text).status).toBe("queued");

  const many = await submitAll(numbers(SLICE_ITEMS).map((n) => request("waits", n)));
  expect(many.flatMap(({ reason }) => reason?.code ?? [])).toEqual(["queue_full", "queue_full"]);
  await producer.cancel("", few[4].id);
  process.kill(worker.pid, "SIGCONT");
  expect(await outcomesOf(few)).toMatchObject(TEN.map((n) => (n === 4 ? { status: "cancelled" } : gives(n))));
  const accepted = many.flatMap(({ value }) => value ?? []);
  expect(await outcomesOf(accepted)).toMatchObject(numbers(30).map((n) => gives(n)));
});
