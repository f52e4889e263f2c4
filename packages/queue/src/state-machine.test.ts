// Random sequences of everything that can happen to runs, against the real scripts. Clocks are not waited
// for: a step that makes time pass moves the stored times back.
import { SLICE_ITEMS } from "@fnq/engine";
import { readBatchRequest, readRunRequest } from "@fnq/requests";
import { readSettings } from "@fnq/settings";
import * as fc from "fast-check";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { TEST_KEY } from "../../../test/harness/fnq.ts";
import { Cleanup } from "../../../test/harness/processes.ts";
import { dumpRedis } from "../../../test/harness/redis-dump.ts";
import { RedisServer } from "../../../test/harness/redis.ts";
import { expectConsistent, FINAL, Stored } from "../test/invariants.ts";
import { sliceArguments } from "./consumer/encoded-outcome.ts";
import { Keyring } from "./keyring.ts";
import { Partitions } from "./partitions.ts";
import { Producer } from "./producer/producer.ts";
import { SliceMaker } from "./producer/slice-maker.ts";
import { isSlice, itemId } from "./slices.ts";
import { Sweeper } from "./sweeper.ts";

const cleanup = new Cleanup();
const settings = readSettings({ MAX_KEPT_BYTES: "1048576", MAX_HISTORY_BYTES: "65536" });
let redis, producer, partition;

beforeAll(async () => {
  // Sweeps are steps here. One that came by the clock would fall between two commands of a step, and not in a rerun.
  vi.spyOn(Sweeper.prototype, "sweepWithin").mockReturnValue();
  // Every program counts as quick.
  const { learnFrom } = SliceMaker.prototype;
  vi.spyOn(SliceMaker.prototype, "learnFrom").mockImplementation(function (program) {
    learnFrom.call(this, program, Promise.resolve({ sliceSize: SLICE_ITEMS }));
  });
  const server = await RedisServer.start(cleanup);
  redis = server.client;
  const target = { url: server.env.REDIS_URL };
  const options = { target, namespace: "q", keyring: new Keyring([TEST_KEY]), observer: {} };
  producer = new Producer(options, settings);
  const partitions = new Partitions(options, "wait");
  cleanup.add(() => Promise.all([producer.close(), partitions.close()]));
  await Promise.all([producer.open(), partitions.open("worker", { line() {} })]);
  [partition] = partitions.all;
});
afterAll(() => cleanup.close());

const pick = (list, n) => list[n % list.length];
const advertisement = (n) => [`w${n % 2}`, 3, 3, 0.25];
const unlessRefused = (error) => (error.name === "Refusal" ? undefined : Promise.reject(error));

class World {
  ids = [];
  slices = [];
  /** Every lease that was ever given, also those that have lapsed. */
  leases = [];
  calledOut = new Set();
  finals = new Map();
  claims = 0;

  async submit(n) {
    const paramsOf = (large) => ({ text: "x".repeat(large ? 70_000 : 0) });
    const body = {
      code: "",
      tenant: `t${n % 3}`,
      retrySafe: n % 5 === 0,
      params: paramsOf(n % 11 < 3),
      limits: n % 13 < 3 ? { concurrency: 1 } : undefined,
      ...(n % 2 && { workflow: { id: "w" }, name: "step" }),
    };
    const origin = { caller: "", idempotencyKey: n % 4 === 0 ? String(n) : undefined };
    if (n % 7 > 1) {
      const run = await producer
        .enqueue(readRunRequest(JSON.stringify({ ...body, tools: ["t"] }), settings), origin)
        .catch(unlessRefused);
      return void (run && !this.ids.includes(run.id) && this.ids.push(run.id));
    }
    const slice = Array(n % 3 ? SLICE_ITEMS : 0).fill({});
    const items = [...slice, {}, { params: paramsOf(n % 7 === 0) }, {}];
    const text = JSON.stringify({ ...body, items, concurrency: 1 + (n % 3) });
    const batch = await producer.enqueueBatch(readBatchRequest(text, settings), origin).catch(unlessRefused);
    if (!batch || this.ids.includes(`${batch.id}-0`)) return;
    this.ids.push(...items.map((_, index) => `${batch.id}-${index}`));
    if (slice.length > 0) this.slices.push(`${batch.id}-0+`);
  }

  /** Single runs of a quick program, which arrive together. */
  async submitAlike(n) {
    const body = {
      code: "",
      tenant: `t${n % 3}`,
      env: { KEY: "value" },
      limits: n % 13 < 3 ? { concurrency: 1 } : undefined,
    };
    const submit = () =>
      producer.submit(readRunRequest(JSON.stringify(body), settings), { caller: "" }).catch(unlessRefused);
    const waits = (await Promise.all(Array.from({ length: 1 + (n % 5) }, submit))).filter(Boolean);
    for (const wait of waits) wait.abandon();
    this.ids.push(...waits.map(({ id }) => id));
    if (waits.length > 1) this.slices.push(`${waits[0].id}+`);
  }

  join(n) {
    return partition.run("heartbeat", [...advertisement(n), "join", 0, 0, 3]);
  }

  /** Tries every run, twice, as duplicate jobs and resent commands do. */
  async claim(n) {
    const lease = `w${n % 2}/${++this.claims}`;
    const args = [...advertisement(n), lease, n % 5 ? 100 : 0, ...this.slices, ...this.ids];
    const claimed = (await partition.run("claim", args)).map(([id, , head]) => ({ id, head: JSON.parse(head), lease }));
    const again = (await partition.run("claim", args)).map(([id, , head]) => ({ id, head: JSON.parse(head), lease }));
    expect(again).toEqual(expect.arrayContaining(claimed));
    expect(again.filter(({ id, head }) => this.calledOut.has(id) && !head.retrySafe)).toEqual([]);
    this.leases.push(...again);
  }

  /** Does something as the holder of a recent lease, which may have lapsed. */
  async asWorker(n, act) {
    const run = pick(this.leases.slice(-6), n);
    if (run) await act(run);
  }

  callOut(n) {
    return this.asWorker(n, async ({ id, lease }) => {
      if (!isSlice(id) && (await partition.run("mark", [id, lease, "calledOut", 1]))[0]) this.calledOut.add(id);
    });
  }

  log(n) {
    const event = `${JSON.stringify({ type: "log", offset: 0, text: "x".repeat(n % 3 ? n : 70_000) })}\n`;
    return this.asWorker(
      n,
      ({ id, lease }) => isSlice(id) || partition.run("append-events", [id, lease, "log", n, event]),
    );
  }

  callTool(n) {
    return this.asWorker(
      n,
      ({ id, lease, head }) => head.tools && partition.run("call-tools", [id, lease, 1, `${n % 9 ? 1 : 2}`]),
    );
  }

  answer(n) {
    return this.asWorker(n, ({ id }) => producer.answerCall("", id, "1", { result: "1" }).catch(unlessRefused));
  }

  release(n) {
    const why = pick(["memory", "sandbox", "key", "ttl", "repeat", "lost"], n >> 3);
    const isDecline = why !== "repeat" && why !== "lost";
    return this.asWorker(
      n,
      ({ id, lease }) => (isDecline && this.calledOut.has(id)) || partition.run("release", [id, lease, why, 0]),
    );
  }

  finish(n) {
    return this.asWorker(n, async (run) => {
      const { id, lease, head } = run;
      if (isSlice(id)) return this.finishSlice(run, n);
      const bytes = pick([10, 10, 20_000, 300_000], n >> 3);
      let [outcome, reservation] = [`"${"x".repeat(bytes - 2)}"`, ""];
      if (bytes > 65_536) {
        reservation = (await partition.run("reserve-outcome", [id, lease, bytes]))[0].split("reserved ")[1];
        if (!reservation) return;
        await partition.stageValue(partition.keys.staged(id, "outcome", lease), outcome);
        outcome = `@${bytes}`;
      }
      const end = [
        n % 5 ? "succeeded" : "failed",
        outcome,
        head.name ? '1\n""' : "",
        "{}",
        `${Date.now()} 1 1`,
        1,
        reservation,
      ];
      const [answer] = await partition.run("finish", [...advertisement(Number(lease[1])), id, lease, ...end]);
      if (answer === "stored") expect(this.leases.findLast((other) => other.id === id)).toBe(run);
    });
  }

  /** None of its items succeeds, or all do, or some. */
  async finishSlice({ id, lease, head }, n) {
    const length = Number((await redis.hget(`{q}:run:${id}`, "runs")) ?? SLICE_ITEMS);
    const encoded = {
      outcome: { runMs: 1, cpuMs: 1 },
      endedAt: Date.now(),
      summary: "{}",
      sliceSize: 1,
      output: head.name && '1\n""',
    };
    const items = Array.from({ length }, (_, place) =>
      n % 4 === 0 || (n % 4 === 1 && place % 3 === 0)
        ? undefined
        : { ...encoded, id: itemId(id, place), json: `${place}` },
    );
    const args = sliceArguments({ id, lease, tenant: "/" }, items);
    return partition.run("finish-slices", [...advertisement(Number(lease[1])), ...args]);
  }

  async want(n) {
    await partition.run("read", ["inbox", "", pick(this.ids, n) ?? "none", "end", 0]);
  }

  receive(n) {
    return partition.run("receive", this.ids.slice(n % 3));
  }

  async loseWorker(n) {
    await redis.hset("{q}:totals", "sweptAt", Date.now() + 60_000);
    await redis.zadd("{q}:workers", "XX", 0, `w${n % 2}`);
    await partition.sweep();
  }

  leave(n) {
    return partition.run("leave", [`w${n % 2}`]);
  }

  cancel(n) {
    return producer.cancel("", pick(this.ids, n) ?? "none");
  }

  cancelBatch(n) {
    return producer.cancelBatch("", pick(this.ids, n)?.slice(0, 36) ?? "none");
  }

  cancelWorkflow(n) {
    return producer.cancelWorkflow("", `t${n % 3}`, "w");
  }

  async makeDue(n) {
    const age = `if ARGV[1] == "1" and redis.call("HEXISTS", KEYS[1], "spec") == 1 then redis.call("HSET", KEYS[1], "queuedAt", 0) end`;
    const id = pick(n % 3 ? this.ids : this.slices, n) ?? "none";
    await redis.eval(age, 1, `{q}:run:${id}`, n % 2);
    await redis.zadd("{q}:due", "XX", 0, id);
    await partition.sweep();
  }

  async check() {
    const stored = new Stored(await dumpRedis(redis), "{q}:");
    expectConsistent(stored);
    for (const id of this.ids) {
      const { state, outcome, reason } = stored.run(id);
      // Only an outcome that has ended can be dropped.
      if (!state) expect(this.finals.has(id)).toBe(true);
      else if (this.finals.has(id)) expect({ state, outcome, reason }).toEqual(this.finals.get(id));
      if (FINAL.includes(state)) this.finals.set(id, { state, outcome, reason });
    }
    const counted = stored.named("usage:").flatMap((name) => Object.values(stored.hash(name)));
    expect(counted.reduce((sum, usage) => sum + parseInt(usage), 0)).toBe(this.finals.size);
    return stored;
  }

  /** Lets every time to live pass. */
  async expireAll() {
    for (const key of ["expiries", "due-workflows", "due-history"])
      for (const member of await redis.zrange(`{q}:${key}`, 0, -1)) await redis.zadd(`{q}:${key}`, 0, member);
    await redis.hset("{q}:totals", "historyTtlMs", -1000);
    await partition.sweep();
    await partition.sweep();
  }
}

const WEIGHTS = { submit: 4, submitAlike: 2, join: 3, claim: 5, finish: 5, release: 2, want: 2 };
const STEPS = Object.entries({
  ...Object.fromEntries(
    "callOut log callTool answer receive loseWorker leave cancel cancelBatch cancelWorkflow makeDue"
      .split(" ")
      .map((step) => [step, 1]),
  ),
  ...WEIGHTS,
}).flatMap(([step, weight]) => Array(weight).fill(step));

test(
  "whatever happens, a final state stands, the counts add up, and in the end nothing is left",
  { timeout: 300_000 },
  async () => {
    const steps = fc.array(fc.tuple(fc.constantFrom(...STEPS), fc.nat(1000)), {
      minLength: 30,
      maxLength: 80,
      size: "max",
    });
    const property = fc.asyncProperty(steps, async (sequence) => {
      await redis.flushall();
      const world = new World();
      for (const [step, n] of sequence) {
        await world[step](n);
        await world.check();
      }

      await Promise.all(world.ids.map((_, n) => world.cancel(n)));
      await Promise.all([world.leave(0), world.leave(1)]);
      await world.check();
      expect(world.finals.size).toBe(world.ids.length);

      await world.expireAll();
      const stored = new Stored(await dumpRedis(redis), "{q}:");
      const totals = stored.counters("totals");
      for (const counter of ["bytes", "pinned", "overdraft", "received", "succeededBytes", "failedBytes", "heldBack"])
        expect([counter, totals[counter]]).toEqual([counter, 0]);
      const lasting = stored.named("").filter((name) => stored.ttlMs(name) === -1);
      expect(lasting.filter((name) => !/^(?:totals|paused|runs:.*|history-dropped:)$/.test(name))).toEqual([]);
    });
    await fc.assert(property, {
      seed: Number(process.env.PROPERTY_SEED ?? 1),
      numRuns: Number(process.env.PROPERTY_RUNS ?? 50),
      // Shrinking a failure can take longer than the test may, which would hide it.
      interruptAfterTimeLimit: 240_000,
    });
  },
);

test("a run that keeps losing its worker is given up", async () => {
  await redis.flushall();
  const world = new World();
  await world.submit(2);
  for (let round = 0; round < 6; round++) for (const step of ["join", "claim", "loseWorker"]) await world[step](2);
  expect(JSON.parse((await producer.read("", world.ids[0])).text)).toMatchObject({
    attempts: 4,
    error: { code: "worker_lost" },
  });
});
