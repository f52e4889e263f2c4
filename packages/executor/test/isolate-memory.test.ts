// Heavy tenants that stay within every limit, beside others that must not notice.
import { EventEmitter, once } from "node:events";
import { Stop } from "@fnq/engine";
import { MiB } from "@fnq/protocol";
import { expect, onTestFinished, test, vi } from "vitest";
import { containing, startHarness, useServer } from "./harness.ts";

const arrivals = new EventEmitter().setMaxListeners(Infinity);
const server = await useServer({ "/wait": (response, query) => arrivals.emit(query.get("as"), response) });

const HOLD = "const held = new Uint8Array(30 << 20).fill(1);";
const waitAs = (name) => `await fetch("${server.url}/wait?as=${name}");`;
const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));
const endOf = (outcome) => outcome.declined ?? outcome.error?.code ?? "succeeded";

function startWorker(environment = {}) {
  const observer = { runnerEnded: vi.fn(), runShed: vi.fn() };
  const sizes = { ISOLATE_MEMORY_MB: "48", ISOLATE_MEMORY_MAX_MB: "48", RUNNER_MEMORY_MB: "400", ...environment };
  const { executor, execute } = startHarness({ EGRESS_ALLOWLIST: server.host, ...sizes }, observer);
  onTestFinished(async () => {
    await executor.close();
    expect(observer.runnerEnded).not.toHaveBeenCalled();
    expect(executor.memory.used).toBe(0);
  });
  const queued = (request, hooks, ttlMs = 60_000) =>
    execute({ timeoutMs: 60_000, ...request }, hooks, Date.now() + ttlMs);
  let names = 0;
  /** Starts a run that calls out and waits, and then does `rest`. Resolves once it waits, or has been declined. */
  const begin = async (tenant, first = "", rest = "", more = {}) => {
    const name = `run${++names}`;
    const outcome = queued({ tenant, code: `${first} ${waitAs(name)} ${rest} return 1`, ...more });
    const [response] = await Promise.race([once(arrivals, name), outcome.then(() => [])]);
    return { outcome, started: Boolean(response), finish: () => (response?.end(), outcome) };
  };
  return { executor, memory: executor.memory, observer, execute, queued, begin };
}

// Without /proc a worker learns of growth later, and ends some of the runs that it would have declined.
test.runIf(process.platform === "linux").each([
  ["hold memory and wait", 14, HOLD, {}],
  ["wait with a large input", 150, "", { params: { text: "x".repeat(1e6) } }],
])("runs that %s are declined past their tenant's share, and others still start", async (_, count, first, more) => {
  const { begin, queued, memory } = startWorker();
  const runs = [];
  while (runs.length < count) runs.push(...(await times(count / 2, () => begin("heavy", first, "", more))));
  await expect.poll(() => memory.heldBy("heavy")).toBeGreaterThan(100 * MiB);
  expect(endOf(await queued({ tenant: "quiet", code: "return 1" }))).toBe("succeeded");

  const ends = await Promise.all(runs.map(({ finish }) => finish().then(endOf)));
  expect(new Set(ends)).toEqual(new Set(["succeeded", "memory"]));
  await expect.poll(() => memory.heldBy("heavy")).toBe(0);
});

test.runIf(process.platform === "linux")(
  "tenants whose runs are known to be large wait for room, and cost no other run its life",
  async () => {
    const { begin, observer } = startWorker();
    const runs = [];
    for (let index = 0; index < 24; index++) runs.push(await begin(`heavy ${index % 4}`, HOLD));
    const ends = await Promise.all(runs.map(({ finish }) => finish().then(endOf)));
    expect(new Set(ends)).toEqual(new Set(["succeeded", "memory"]));
    expect(observer.runShed).not.toHaveBeenCalled();
  },
);

test("a run with no queue waits for room, and one past its TTL never starts", async () => {
  const { begin, execute, queued } = startWorker();
  const holders = [];
  do holders.push(await begin("heavy", HOLD));
  while (holders.at(-1).started);

  const request = { tenant: "heavy", code: `${waitAs("late")} return 1` };
  expect([await queued(request, {}, 100), await queued({ ...request, tenant: "quiet" }, {}, -1)]).toEqual([
    { declined: "ttl" },
    { declined: "ttl" },
  ]);
  const stop = new Stop();
  const [waiter, stopped] = [execute({ tenant: "heavy", code: "return 1" }), execute(request, { stop })];
  expect(await queued(request)).toEqual({ declined: "memory" });
  stop.request({ code: "cancelled", message: "Cancelled." });
  expect(endOf(await stopped)).toBe("cancelled");

  for (const { finish } of holders) void finish();
  expect(endOf(await waiter)).toBe("succeeded");
  expect(server.seen).not.toContain("/wait?as=late");
});

test.each([
  ["one tenant's", 1, "RUNNER_MEMORY_MB", {}],
  ["six tenants'", 6, "RUNNER_MEMORY_MB", {}],
  [
    "one tenant's",
    1,
    "WORKER_MEMORY_MB",
    { WORKER_MEMORY_MB: "700", RUNNER_MEMORY_MB: "2048", RUNNER_PROCESSES: "1", taken: 300 },
  ],
])(
  "when %s runs all grow at once, only they give way (%i, %s)",
  async (_, tenants, setting, { taken = 0, ...sizes }) => {
    const { begin, observer, memory } = startWorker(sizes);
    const bystanders = await times(5, (index) => begin(`bystander ${index}`));
    const sleep = "await new Promise((wake) => setTimeout(wake, 1500));";
    const heavy = await times(24, (index) => begin(`heavy ${index % tenants}`, "", `${HOLD} ${sleep}`));
    // As local sandboxes would, for ten other tenants.
    const charge = (sign) => times(10, (index) => memory.take(`sandbox ${index}`, (sign * taken * MiB) / 10));
    await charge(1);

    const outcomes = await Promise.all(heavy.map(({ finish }) => finish()));
    await charge(-1);
    expect(new Set(outcomes.map(endOf))).toEqual(new Set(["succeeded", "memory_limit"]));
    expect(outcomes.map(({ error }) => error?.message)).toContainEqual(containing(new RegExp(`share.*${setting}`)));
    expect(observer.runShed).toHaveBeenCalledTimes(outcomes.filter(({ error }) => error).length);
    for (const { finish } of bystanders) expect(endOf(await finish())).toBe("succeeded");
  },
);

test("500 small runs of one tenant can all wait at once", async () => {
  const { executor, queued } = startWorker({
    RUNNER_PROCESSES: "2",
    RUNNER_MEMORY_MB: "1024",
    WORKER_MEMORY_MB: "4096",
  });
  await executor.keepWarm();
  const stop = new Stop();
  const code = "console.log('begun'); await new Promise((wake) => setTimeout(wake, 60_000))";
  const begin = () => new Promise((emit) => void queued({ code }, { stop, emit }).then(emit));
  const firsts = [];
  // In steps, so that a slow machine does not make them look like long computations.
  while (firsts.length < 500) firsts.push(...(await times(4, begin)));
  stop.request({ code: "cancelled", message: "Cancelled." });
  expect(firsts.filter(({ type }) => type !== "log")).toEqual([]);
});
