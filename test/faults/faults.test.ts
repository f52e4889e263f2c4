// Steady load on a fleet whose parts are killed, paused and cut off on a seeded schedule.
// The long form is `npm run test:faults`.
import { setTimeout as sleep } from "node:timers/promises";
import * as fc from "fast-check";
import { afterEach, expect, test } from "vitest";
import { Http } from "../harness/http.ts";
import { Cleanup } from "../harness/processes.ts";
import { Upstream } from "../harness/upstream.ts";
import { startOnCluster, startOnOneServer } from "./fleet.ts";

const RUNS = Number(process.env.FAULT_RUNS ?? 2000);
const SEED = Number(process.env.FAULT_SEED ?? 1);
const CALLERS = 64;

const cleanup = new Cleanup();
afterEach(() => cleanup.close());

const isOpen = ({ status }) => status === "queued" || status === "running";
const inParallel = (work) => Promise.all(Array.from({ length: CALLERS }, work));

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

/** A careful caller: it sends each request again, to either API, until there is an answer. */
class Caller {
  /** For each input that a tool was run on, the ids of the calls that asked for it. */
  toolCalls = new Map();

  constructor(apis, upstream) {
    this.apis = apis;
    const nap = "await new Promise((wake) => setTimeout(wake, 15));";
    const twice = "const [a, b] = await Promise.all([tools.echo([params.n, 1]), tools.echo([params.n, 2])]);";
    this.kinds = [
      { code: "console.log('once'); return params.n" },
      { code: `console.log('once'); ${nap} return params.n` },
      {
        code: `console.log('once'); ${nap} await fetch("http://${upstream.host}/" + params.n); ${nap} return params.n`,
      },
      { code: `console.log('once'); ${twice} return (await tools.echo([a[0], a[1] + b[1]]))[0]`, tools: ["echo"] },
    ];
  }

  callsOut = (n) => n % 4 === 2;
  tenantOf = (n) => `tenant ${n % 25}`;

  async call(method, path, body, headers) {
    for (let tries = Math.round(Math.random()); ; tries++) {
      const answer = await new Http(this.apis[tries % 2].url).call(method, path, body, headers).catch(() => undefined);
      if (answer && answer.status !== 503) return answer.body;
      await sleep(20);
    }
  }

  /** Sends run `n`, or repeats it, and answers its tool calls. */
  async send(n, prefer) {
    const request = { ...this.kinds[n % 4], params: { n }, tenant: this.tenantOf(n) };
    for (;;) {
      const run = await this.call("POST", "/v1/runs", request, { "idempotency-key": String(n), prefer });
      if (!run.pendingCalls) return run;
      for (const { id, input } of run.pendingCalls) {
        this.toolCalls.set(String(input), (this.toolCalls.get(String(input)) ?? new Set()).add(id));
        await this.call("POST", `/v1/runs/${run.id}/calls/${id}`, { result: input });
      }
    }
  }

  async readFeed() {
    const runs = [];
    for (let page; page?.runs.length !== 0; runs.push(...page.runs)) {
      page = await this.call("GET", `/v1/feed?limit=1000${page ? `&after=${page.next}` : ""}`);
      expect(page.gap).toBe(false);
    }
    return runs;
  }
}

// A primary that is killed may take its last writes with it. A run that a caller had seen accepted, or ended, may then
// be accepted or end anew: see docs/redis.md. Nothing else is allowed for.
test.for([
  { on: "one server", start: startOnOneServer, mayForget: false },
  { on: "a cluster", start: startOnCluster, mayForget: true },
])(
  "on $on, every accepted run has exactly one final state, and no effect happens twice",
  { timeout: 300_000 + RUNS * 20 },
  async ({ on, start, mayForget }) => {
    const upstream = await Upstream.start(cleanup);
    const { apis, faults, inPartitions } = await start(cleanup, { EGRESS_ALLOWLIST: upstream.host });
    const [caller, names] = [new Caller(apis, upstream), Object.keys(faults)];

    const answers = [];
    const inflicted = {};
    let sent = 0;
    const isEnough = () => sent >= RUNS && names.every((name) => inflicted[name]);
    const saboteur = async () => {
      for await (const { name, index, pauseMs } of schedule(names)) {
        await sleep(pauseMs);
        if (isEnough()) return;
        await faults[name](index);
        inflicted[name] = (inflicted[name] ?? 0) + 1;
      }
    };
    // Runs that take long are collected later.
    const sender = async () => {
      while (!isEnough()) {
        const n = sent++;
        answers[n] = await caller.send(n, "wait=0.3");
      }
    };
    await Promise.all([saboteur(), inParallel(sender)]);

    const [wrong, finals] = [[], []];
    const tally = { succeeded: 0, worker_lost: 0, repeated: 0, repeatedWithTools: 0, forgotten: 0 };
    const unchecked = answers.entries();
    await inParallel(async () => {
      for (const [n, first] of unchecked) {
        const run = (finals[n] = await caller.send(n, "wait=60"));
        const effects = upstream.count(`/${n}`);
        const isStable = run.id === first.id && (isOpen(first) || JSON.stringify(run) === JSON.stringify(first));
        const isRight =
          run.status === "succeeded"
            ? run.result === n && run.stdout === "once\n" && effects === Number(caller.callsOut(n))
            : run.error?.code === "worker_lost" && caller.callsOut(n) && effects <= 1;
        if (!isRight || !(isStable || mayForget)) wrong.push({ n, first, run, effects });
        tally[run.error?.code ?? run.status]++;
        tally.forgotten += Number(!isStable);
        tally.repeated += Number(run.attempts > 1);
        tally.repeatedWithTools += Number(run.attempts > 1 && n % 4 === 3);
      }
    });

    console.log(JSON.stringify({ on, seed: SEED, runs: sent, ...tally, inflicted }));
    expect(wrong.slice(0, 5)).toEqual([]);
    expect(tally.repeated).toBeGreaterThan(0);
    expect(tally.forgotten).toBeLessThanOrEqual(CALLERS * (inflicted["primary killed"] ?? 0));
    expect([...caller.toolCalls].filter(([, ids]) => ids.size > 1)).toEqual([]);

    const ends = (runs) => runs.map(({ id, status }) => `${id} ${status}`).sort();
    expect(ends(await caller.readFeed())).toEqual(ends(finals));
    const { usage } = await caller.call("GET", "/v1/usage");
    const sum = (list, valueOf) => list.reduce((total, item) => total + valueOf(item), 0);
    for (const [tenant, runs] of Map.groupBy(finals, (run) => run.tenant)) {
      const days = usage.filter((row) => row.tenant === tenant);
      expect([sum(days, (day) => day.runs), sum(days, (day) => day.failed)]).toEqual([
        runs.length,
        runs.filter((run) => run.error).length,
      ]);
      expect(sum(days, (day) => day.cpuMs)).toBeCloseTo(
        sum(runs, (run) => run.timings.cpuMs),
        2,
      );
    }
    const counts = await inPartitions((client, prefix) =>
      client.hmget(`${prefix}totals`, "open", "bytes", "slots", "running"),
    );
    expect(counts.flat().filter((count) => Number(count) !== 0)).toEqual([]);
  },
);
