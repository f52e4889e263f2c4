// Steady load on a fleet whose parts are killed, paused and cut off on a seeded schedule.
// The long form is `npm run test:faults`.
import { setTimeout as sleep } from "node:timers/promises";
import * as fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { startFnq } from "./harness/fnq.ts";
import { Http } from "./harness/http.ts";
import { Cleanup } from "./harness/processes.ts";
import { FaultyProxy } from "./harness/proxy.ts";
import { RedisServer } from "./harness/redis.ts";
import { Upstream } from "./harness/upstream.ts";

const RUNS = Number(process.env.FAULT_RUNS ?? 2000);
const SEED = Number(process.env.FAULT_SEED ?? 1);
const CALLERS = 64;

const cleanup = new Cleanup();
afterAll(() => cleanup.close());

async function startFleet() {
  const [redis, upstream] = await Promise.all([RedisServer.start(cleanup), Upstream.start(cleanup)]);
  const proxy = await FaultyProxy.start(cleanup, redis.port);
  const env = {
    ...redis.env,
    REDIS_URL: `redis://127.0.0.1:${proxy.port}`,
    EGRESS_ALLOWLIST: upstream.host,
    RUNNER_PROCESSES: "1",
  };
  const start = (role) => startFnq(cleanup, role, env);
  const [apis, workers] = await Promise.all(["api", "worker"].map((role) => Promise.all([start(role), start(role)])));

  const replace = async (processes, index, role) => {
    await processes[index].kill();
    processes[index] = await start(role);
  };
  const faults = {
    "worker killed": (index) => replace(workers, index, "worker"),
    "API killed": (index) => replace(apis, index, "api"),
    "runner killed": (index) => workers[index].runnerPids().forEach((pid) => process.kill(pid, "SIGKILL")),
    "connections cut": () => proxy.cut(),
    async "Redis restarted"() {
      await redis.kill();
      await redis.start();
    },
    async "worker paused past its lease"(index) {
      workers[index].signal("SIGSTOP");
      await expect.poll(() => redis.client.zcard("{fnq}:workers"), { timeout: 30_000 }).toBe(1);
      workers[index].signal("SIGCONT");
    },
  };
  return { redis, upstream, apis, faults };
}

/** Every fault once, in a new order each round, each on one of two processes after a pause. */
async function* schedule(names) {
  const round = fc.tuple(
    fc.shuffledSubarray(names, { minLength: names.length }),
    fc.array(fc.nat(999), { minLength: names.length }),
  );
  for (let seed = SEED; ; seed++) {
    const [[order, numbers]] = await fc.sample(round, { seed, numRuns: 1 });
    for (const [at, name] of order.entries()) yield { name, index: numbers[at] % 2, pauseMs: 300 + numbers[at] };
  }
}

test(
  "every accepted run has exactly one final state, and no effect happens twice",
  { timeout: 120_000 + RUNS * 20 },
  async () => {
    const { redis, upstream, apis, faults } = await startFleet();
    const names = Object.keys(faults);
    const nap = "await new Promise((wake) => setTimeout(wake, 15));";
    const kinds = [
      { code: "console.log('once'); return params.n" },
      { code: `console.log('once'); ${nap} return params.n` },
      {
        code: `console.log('once'); ${nap} await fetch("http://${upstream.host}/" + params.n); ${nap} return params.n`,
        callsOut: true,
      },
    ];

    /** As a careful caller does: the same key until there is an answer. Runs that take long are collected later. */
    async function send(n, prefer) {
      const request = { code: kinds[n % 3].code, params: { n }, tenant: `tenant ${n % 5}` };
      for (let tries = 0; ; tries++) {
        const api = new Http(apis[(n + tries) % 2].url, { "idempotency-key": String(n), prefer });
        const answer = await api.call("POST", "/v1/runs", request).catch(() => undefined);
        if (answer && answer.status !== 503) return answer.body;
        await sleep(20);
      }
    }

    const answers = [];
    const inflicted = {};
    let sent = 0;
    const isEnough = () => sent >= RUNS && names.every((name) => inflicted[name]);
    const caller = async () => {
      while (!isEnough()) {
        const n = sent++;
        answers[n] = await send(n, "wait=0.3");
      }
    };
    const saboteur = async () => {
      for await (const { name, index, pauseMs } of schedule(names)) {
        await sleep(pauseMs);
        if (isEnough()) return;
        await faults[name](index);
        inflicted[name] = (inflicted[name] ?? 0) + 1;
      }
    };
    await Promise.all([saboteur(), ...Array.from({ length: CALLERS }, caller)]);

    const wrong = [];
    const tally = { succeeded: 0, repeated: 0, worker_lost: 0 };
    const unchecked = answers.entries();
    const checker = async () => {
      for (const [n, first] of unchecked) {
        const run = await send(n, "wait=60");
        const effects = upstream.count(`/${n}`);
        const { callsOut = false } = kinds[n % 3];
        const isStable =
          run.id === first.id &&
          (["queued", "running"].includes(first.status) || JSON.stringify(run) === JSON.stringify(first));
        const isRight =
          run.status === "succeeded"
            ? run.result === n && run.stdout === "once\n" && effects === Number(callsOut)
            : run.error?.code === "worker_lost" && callsOut && effects <= 1;
        if (!isStable || !isRight) wrong.push({ n, first, run, effects });
        tally[run.error?.code ?? run.status]++;
        if (run.attempts > 1) tally.repeated++;
      }
    };
    await Promise.all(Array.from({ length: CALLERS }, checker));

    console.log(JSON.stringify({ seed: SEED, runs: sent, ...tally, inflicted }));
    expect(wrong.slice(0, 5)).toEqual([]);
    expect(tally.repeated).toBeGreaterThan(0);
    expect(await redis.client.hmget("{fnq}:totals", "open", "bytes", "slots", "running")).toEqual(["0", "0", "0", "0"]);
  },
);
