// Random sequences of everything that can happen to runs, against the real scripts. Clocks are not waited
// for: a step that makes time pass moves the stored times back.
import { readBatchRequest, readRunRequest } from "@fnq/requests";
import { readSettings } from "@fnq/settings";
import * as fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { TEST_KEY } from "../../../test/harness/fnq.ts";
import { Cleanup } from "../../../test/harness/processes.ts";
import { dumpRedis, pairsOf } from "../../../test/harness/redis-dump.ts";
import { RedisServer } from "../../../test/harness/redis.ts";
import { Keyring } from "./keyring.ts";
import { Producer } from "./producer/producer.ts";
import { Store } from "./store.ts";

const cleanup = new Cleanup();
const settings = readSettings({});
const FINAL = ["succeeded", "failed", "cancelled"];
let redis, producer, store;

beforeAll(async () => {
  const server = await RedisServer.start(cleanup);
  redis = server.client;
  const options = { target: { url: server.env.REDIS_URL }, namespace: "q", observer: {} };
  producer = new Producer(options, new Keyring([TEST_KEY]), settings);
  store = new Store(options, "wait");
  cleanup.add(() => Promise.all([producer.close(), store.close()]));
  await producer.open();
});
afterAll(() => cleanup.close());

const pick = (list, n) => list[n % list.length];

class World {
  ids = [];
  /** Each run that needs a large input, and whose input that is. */
  large = [];
  /** Every lease that was ever given, also those that have lapsed. */
  leases = [];
  calledOut = new Set();
  finals = new Map();
  claims = 0;

  async submit(n) {
    const [isLarge, hasLargeItem] = [n % 11 < 3, n % 7 === 0];
    const paramsOf = (large) => ({ text: "x".repeat(large ? 70_000 : 0) });
    const body = {
      code: "",
      tenant: `t${n % 3}`,
      retrySafe: n % 5 === 0,
      params: paramsOf(isLarge),
      ...(n % 2 && { workflow: { id: "w" }, name: "step" }),
    };
    const parsed =
      n % 7 < 2
        ? readBatchRequest(JSON.stringify({ ...body, items: [{}, { params: paramsOf(hasLargeItem) }, {}] }), settings)
        : readRunRequest(JSON.stringify(body), settings);
    const ids = (await producer.enqueue(parsed, { caller: "" })).map((run) => JSON.parse(run).id);
    this.ids.push(...ids);
    if (isLarge) this.large.push(...ids.map((id) => [id, id.slice(0, 36)]));
    if (hasLargeItem) this.large.push([ids[1], ids[1]]);
  }

  join(n) {
    return store.run("heartbeat", [`w${n % 2}`, 3, 3, "join", 0]);
  }

  /** Tries every run, twice, as duplicate jobs and resent commands do. */
  async claim(n) {
    const args = [`w${n % 2}`, `w${n % 2}/${++this.claims}`, ...this.ids];
    const claimed = (await store.run("claim", args)).map(([id, , head]) => ({
      id,
      head: JSON.parse(head),
      lease: args[1],
    }));
    expect((await store.run("claim", args)).map(([id]) => id)).toEqual(
      expect.arrayContaining(claimed.map(({ id }) => id)),
    );
    expect(claimed.filter(({ id, head }) => this.calledOut.has(id) && !head.retrySafe)).toEqual([]);
    this.leases.push(...claimed);
  }

  async callOut(n) {
    const run = pick(this.leases, n);
    if (run && (await store.run("mark", [run.id, run.lease, "calledOut", 1]))[0]) this.calledOut.add(run.id);
  }

  async finish(n) {
    const run = pick(this.leases, n);
    if (!run) return;
    const [stands] = await store.run("finish", [
      run.lease.split("/")[0],
      3,
      3,
      run.id,
      run.lease,
      "succeeded",
      `"${n}"`,
      run.head.name ? '1\n""' : "",
    ]);
    if (stands) expect(this.leases.findLast(({ id }) => id === run.id)).toBe(run);
  }

  async loseWorker(n) {
    await redis.set("{q}:swept-at", Date.now() + 60_000, "PX", 60_000);
    await redis.zadd("{q}:workers", "XX", 0, `w${n % 2}`);
    await this.sweep();
  }

  leave(n) {
    return store.run("leave", [`w${n % 2}`]);
  }

  cancel(n) {
    return producer.cancel(pick(this.ids, n) ?? "none", "");
  }

  cancelWorkflow(n) {
    return producer.cancelWorkflow("w", "", `t${n % 3}`);
  }

  async makeDue(n) {
    const age = `if ARGV[1] == "1" and redis.call("HEXISTS", KEYS[1], "spec") == 1 then redis.call("HSET", KEYS[1], "queuedAt", 0) end`;
    const id = pick(this.ids, n) ?? "none";
    await redis.eval(age, 1, `{q}:run:${id}`, n % 2);
    await redis.zadd("{q}:due", "XX", 0, id);
    await this.sweep();
  }

  sweep() {
    return store.run("sweep", []);
  }

  async check() {
    const dump = await dumpRedis(redis);
    const hash = (key) => Object.fromEntries(pairsOf(dump[`{q}:${key}`]?.items));
    const members = (start) =>
      Object.entries(dump).flatMap(([key, { type, items }]) =>
        key.startsWith(`{q}:${start}`) ? (type === "set" ? items : pairsOf(items).map(([id]) => id)) : [],
      );
    const runs = this.ids.map((id) => ({ id, ...hash(`run:${id}`) }));
    const idsIn = (...states) =>
      runs
        .filter(({ state }) => states.includes(state))
        .map(({ id }) => id)
        .sort();

    for (const run of runs) {
      if (this.finals.has(run.id)) expect(run).toEqual(this.finals.get(run.id));
      if (FINAL.includes(run.state)) this.finals.set(run.id, run);
      expect(run.spec === undefined).toBe(FINAL.includes(run.state));
    }
    expect(members("waiting:").sort()).toEqual(idsIn("waiting"));
    // A large input, which a batch's items share, is kept for exactly as long as a run needs it.
    const needed = this.large.filter(([id]) => idsIn("waiting", "offered", "running").includes(id));
    expect(new Set(Object.keys(dump).filter((key) => key.startsWith("{q}:input:")))).toEqual(
      new Set(needed.map(([, owner]) => `{q}:input:${owner}`)),
    );
    expect(members("held:").sort()).toEqual(idsIn("running"));
    expect(Object.keys(hash("due"))).toEqual(expect.arrayContaining(idsIn("waiting", "offered")));

    const { open = 0, slots = 0, running = 0, capacity = 0 } = hash("fleet");
    const held = idsIn("offered", "running").length;
    expect([open, slots, running, capacity].map(Number)).toEqual([
      held + idsIn("waiting").length,
      held,
      idsIn("running").length,
      3 * members("workers").length,
    ]);
    // No run waits while a shared slot is free.
    expect(idsIn("waiting").length === 0 || held >= capacity - 1).toBe(true);
    return { dump, fleet: hash("fleet") };
  }
}

const STEPS = [
  "submit",
  "submit",
  "join",
  "join",
  "claim",
  "claim",
  "claim",
  "callOut",
  "finish",
  "finish",
  "loseWorker",
  "leave",
  "cancel",
  "cancelWorkflow",
  "makeDue",
];

test("whatever happens, a final state stands, the counts add up, and nothing is left without a time to live", async () => {
  const steps = fc.array(fc.tuple(fc.constantFrom(...STEPS), fc.nat(1000)), { minLength: 10, maxLength: 50 });
  const property = fc.asyncProperty(steps, async (sequence) => {
    await redis.flushall();
    const world = new World();
    for (const [step, n] of sequence) {
      await world[step](n);
      await world.check();
    }

    for (const n of world.ids.keys()) await world.cancel(n);
    await Promise.all([world.leave(0), world.leave(1)]);
    const { dump, fleet } = await world.check();
    expect(world.finals.size).toBe(world.ids.length);
    expect(fleet.bytes ?? "0").toBe("0");
    const keys = Object.keys(dump).filter((key) => key !== "{q}:fleet" && !key.startsWith("{q}:runs:"));
    const ttls = await Promise.all(keys.map(async (key) => [key, await redis.pttl(key)]));
    expect(ttls.filter(([, ttl]) => ttl === -1)).toEqual([]);
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});

test("a run that keeps losing its worker is given up", async () => {
  await redis.flushall();
  const world = new World();
  await world.submit(2);
  for (let round = 0; round < 6; round++) for (const step of ["join", "claim", "loseWorker"]) await world[step](0);
  expect(JSON.parse((await producer.read(world.ids, ""))[0])).toMatchObject({
    attempts: 4,
    error: { code: "worker_lost" },
  });
});
