import { execFileSync } from "node:child_process";
import { EventEmitter, once } from "node:events";
import type { ServerResponse } from "node:http";
import { Stop } from "@fnq/engine";
import type { Run } from "@fnq/protocol";
import { describe, expect, onTestFinished, test } from "vitest";
import type { RunHooks } from "../src/index.ts";
import {
  containing,
  expectRun,
  failsWith,
  gives,
  type Harness,
  type Request,
  startHarness,
  useServer,
} from "./harness.ts";

const waiting = new EventEmitter<{ request: [ServerResponse] }>();
const server = await useServer({ "/wait": (response) => waiting.emit("request", response) });

/** The runner processes that this test file has started. */
function runners(): number[] {
  const processes = execFileSync("ps", ["-A", "-o", "pid=,ppid=,args="], { encoding: "utf8" }).split("\n");
  return processes
    .map((line) => line.trim().split(/\s+/))
    .filter(([, parent, ...args]) => Number(parent) === process.pid && args.includes("--no-node-snapshot"))
    .map(([pid]) => Number(pid));
}

interface Worker extends Harness {
  ends: EventEmitter<{ end: [cause: string] }>;
  /** Resolves once the run has logged. */
  begin(request: Request, hooks?: Partial<RunHooks>): Promise<{ finished: Promise<Run> }>;
  /** A run that has called out, and finishes when it is released. */
  caller(request?: Partial<Request>, hooks?: Partial<RunHooks>): Promise<{ finished: Promise<Run>; release(): void }>;
}

/** One runner process at first, so that all runs are neighbours. */
function startWorker(environment?: Record<string, string>): Worker {
  const ends: Worker["ends"] = new EventEmitter();
  const harness = startHarness(
    { EGRESS_ALLOWLIST: server.host, ISOLATE_MEMORY_MB: "32", ...environment },
    { runnerEnded: ({ cause }) => ends.emit("end", cause) },
  );
  onTestFinished(async () => {
    await harness.executor.close();
    expect(runners()).toEqual([]);
  });
  return {
    ...harness,
    ends,
    begin: (request, hooks) =>
      new Promise((resolve) => {
        const finished = harness.run(request, { ...hooks, emit: () => resolve({ finished }) });
      }),
    async caller(request, hooks) {
      const arrived = once(waiting, "request");
      const finished = harness.run({ code: `return (await fetch("${server.url}/wait")).text()`, ...request }, hooks);
      const [response] = await arrived;
      return { finished, release: () => response.end("released") };
    },
  };
}

const SLEEPER = { code: "console.log('once'); await new Promise((wake) => setTimeout(wake, 700)); return 1" };
const hoard = (what: string): string => `const kept = []; for (;;) kept.push(${what})`;

describe("a runaway fails alone, and its neighbour that has called out finishes", () => {
  test.each([
    ["timeout", "while (true);"],
    ["timeout", "await new Promise((wake) => setTimeout(wake)); try { while (true); } finally { while (true); }"],
    ["timeout", "setInterval(() => {}); await new Promise(() => {})"],
    ["timeout", "throw { get message() { while (true); } }"],
    ["timeout", "for (;;) crypto.randomUUID()"],
    ["timeout", "for (;;) { Promise.reject(Error('again')); await new Promise(setImmediate) }"],
    [
      "timeout",
      "const many = () => new Set(Array.from({ length: 3e4 }, (_, n) => [n])); require('util').isDeepStrictEqual(many(), new Set([...many()].reverse()))",
    ],
    ["memory_limit", hoard("{ n: kept.length }")],
    ["memory_limit", hoard("Buffer.alloc(1e6, 1)")],
    ["memory_limit", hoard("new Intl.DateTimeFormat('en')")],
    ["memory_limit", hoard("new Uint8Array(new ArrayBuffer(4e6, { maxByteLength: 4e6 })).fill(1)")],
    ["memory_limit", `const one = [new ArrayBuffer(4e6, { maxByteLength: 4e6 })]; ${hoard("structuredClone(one)")}`],
    ["memory_limit", `const one = new Intl.Segmenter().segment('é€'.repeat(1e6)); ${hoard("one[Symbol.iterator]()")}`],
    ["memory_limit", "for (;;) setTimeout(() => {}, 1e6)"],
    ["memory_limit", "for (;;) fetch('http://unlisted.invalid/').catch(() => {})"],
    [
      "runtime_error",
      "new URL(' ht\\ntp://' + Array.from({ length: 5e5 }, (_, n) => String.fromCodePoint(0x4e00 + (n % 2e4))).join(''))",
    ],
    ["runtime_error", "crypto.randomBytes(2 ** 30)"],
    [
      "runtime_error",
      "const zlib = require('zlib'); zlib.gunzipSync(Buffer.concat(Array(100).fill(zlib.gzipSync(Buffer.alloc(1e6)))))",
    ],
  ])("%s: %s", async (errorCode, code) => {
    const worker = startWorker({ RUNNER_MEMORY_MB: "600" });
    const neighbour = await worker.caller();
    const timeoutMs = errorCode === "timeout" ? 300 : 10_000;
    const request = { profile: "tool", tenant: "runaway", timeoutMs } as const;
    expectRun(
      await worker.run({ ...request, code: `console.log('kept'); ${code}` }),
      failsWith(errorCode, {}, { stdout: containing(/^kept\n/) }),
    );
    neighbour.release();
    expectRun(await neighbour.finished, gives("released"));
    expect(await worker.result({ ...request, code: "return 1" })).toBe(1);
  });
});

test("garbage does not count against the memory limit", async () => {
  const code =
    "for (let n = 0; n < 3000; n++) { new Intl.NumberFormat('en').format(n); new ArrayBuffer(1e5, { maxByteLength: 1e5 }) } return 1";
  expect(await startWorker().result({ code })).toBe(1);
});

test("endless logs are cut, with a line that says so", async () => {
  const { stdout } = await startWorker({ MAX_STDOUT_CHARS: "10" }).run({
    code: "for (let n = 0; n < 1e5; n++) console.log('abc')",
  });
  expect(stdout).toMatch(/^abc\nabc\nab\n\[stdout truncated.*\]\n$/);
});

test("a stop ends a busy run and keeps its logs", async () => {
  const stop = new Stop();
  const { finished } = await startWorker().begin({ code: "console.log('a'); while (true);" }, { stop });
  stop.request({ code: "cancelled", message: "Cancelled." });
  expect(await finished).toMatchObject({ status: "cancelled", stdout: "a\n" });
});

test("a wedged runner lets its other runs finish, and the tenant that wedged it is kept apart", async () => {
  const worker = startWorker();
  const neighbour = await worker.caller();
  const [first] = runners();
  const code = "crypto.pbkdf2Sync('p', 's', 2 ** 31 - 1, 64, 'sha512')";
  expectRun(await worker.run({ profile: "tool", tenant: "culprit", timeoutMs: 100, code }), failsWith("timeout"));
  // Once the runner has said that it is wedged, new runs need another.
  await expect.poll(async () => (await worker.run({ code: "" }), runners().length), { timeout: 10_000 }).toBe(2);
  const ended = once(worker.ends, "end");
  neighbour.release();
  expectRun(await neighbour.finished, gives("released"));
  expect(await ended).toEqual(["wedged"]);

  const [shared = 0] = runners().filter((pid) => pid !== first);
  const [culprit, bystander] = [await worker.caller({ tenant: "culprit" }), await worker.caller()];
  process.kill(shared, "SIGKILL");
  expectRun(await bystander.finished, failsWith("worker_lost"));
  culprit.release();
  expectRun(await culprit.finished, gives("released"));
});

test("a tenant whose calls hold up a runner's main thread is left with that runner", async () => {
  const worker = startWorker();
  const code = "console.log('a'); const text = 'x'.repeat(4e6); for (;;) crypto.hash('sha3-512', text)";
  const hog = await worker.begin({ code, tenant: "hog" }, { beforeRepeat: async () => false });
  const [hogged = 0] = runners();
  await expect.poll(async () => (await worker.run({ code: "" }), runners().length), { timeout: 20_000 }).toBe(2);

  const [later, bystander] = [await worker.caller({ tenant: "hog" }), await worker.caller()];
  process.kill(hogged, "SIGKILL");
  for (const { finished } of [hog, later])
    expectRun(await finished, failsWith("worker_lost", {}, { stdout: expect.any(String) }));
  bystander.release();
  expectRun(await bystander.finished, gives("released"));
});

test.each(["new Array(2 ** 30).fill(0)", "'ab'.repeat(2 ** 27).split('')"])(
  "what V8 cannot stop fails alone: %s",
  async (code) => {
    const worker = startWorker({ RUNNER_MEMORY_MB: "600" });
    const { finished } = await worker.begin(SLEEPER);
    const { error } = await worker.run({ code, tenant: "culprit", timeoutMs: 1000 });
    expect(["memory_limit", "timeout"]).toContain(error?.code);
    expectRun(await finished, gives(1, { stdout: "once\n" }));
  },
);

describe.each(["SIGKILL", "SIGABRT"] as const)("when a runner dies by %s", (signal) => {
  test("runs are repeated, unless they have called out and are not retrySafe", async () => {
    const worker = startWorker();
    const [lost, safe] = [await worker.caller(), await worker.caller({}, { retrySafe: true })];
    let repeats = 0;
    const sleeper = await worker.begin(SLEEPER, { beforeRepeat: async () => ++repeats > 0 });
    const again = once(waiting, "request");
    for (const pid of runners()) process.kill(pid, signal);
    (await again)[0].end("again");

    expectRun(await lost.finished, failsWith("worker_lost", { message: containing("retrySafe") }));
    expectRun(await safe.finished, gives("again"));
    expectRun(await sleeper.finished, gives(1, { stdout: "once\n" }));
    expect(repeats).toBe(1);
  });
});

test("a run is repeated when all runners are killed at once, though it may be sent to each of the dead", async () => {
  const worker = startWorker({ RUNNER_PROCESSES: "3" });
  await worker.executor.keepWarm();
  const safe = await worker.caller({}, { retrySafe: true });
  const again = once(waiting, "request");
  void again.then(([response]) => response.end("again"));
  const killed = runners();
  // A stopped runner stands for one whose death has yet to be noticed.
  for (const pid of killed) process.kill(pid, "SIGSTOP");
  for (const pid of killed) {
    process.kill(pid, "SIGKILL");
    await once(worker.ends, "end");
  }
  expectRun(await safe.finished, gives("again"));
});

test("a run that also crashes a runner of its own is the culprit", async () => {
  const worker = startWorker();
  const emit = (): void => runners().forEach((pid) => process.kill(pid, "SIGABRT"));
  const run = await worker.run({ code: "console.log('a'); while (true);" }, { emit });
  expect(run).toMatchObject(failsWith("runtime_error", { message: containing("run alone") }, { stdout: "a\n" }));
});

test("closing ends every runner, and the runs that they held", async () => {
  const worker = startWorker();
  await worker.executor.keepWarm();
  const { finished } = await worker.begin({ code: "console.log('a'); while (true);" });
  expect(runners()).toHaveLength(2);
  await worker.executor.close();
  expect(runners()).toEqual([]);
  expectRun(await finished, failsWith("worker_lost"));
});
