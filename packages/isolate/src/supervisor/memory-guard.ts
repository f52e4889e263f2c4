// Each runner keeps itself within its own limit. But a worker may have more runners than RUNNER_PROCESSES, shares its
// memory with local sandboxes, and cannot rely on a runner that is stuck in a built-in. On Kubernetes, a container that
// runs out of memory loses all its processes. So the worker measures its runners, and acts in steps. It tells each how
// far it can grow, near which a runner drops its idle isolates and slows its turns. Once the budget is overrun, the
// largest runs of the tenant that holds most are ended, and only if that fails, a whole process.
import type { Budget } from "@fnq/budget";
import { MiB } from "@fnq/protocol";
import { OVERHEAD } from "./runner-memory.ts";
import type { RunnerProcess } from "./runner-process.ts";

/** Multiples of a runner's limit. */
const RUNNER = { fatal: 2, bloated: 0.75 };
/** Multiples of the budget, which is 70% of the worker's memory. */
const BUDGET = { fatal: 1.3, target: 7 / 8, worthKilling: 1 / 8 };
/** Ending a run takes a check or two to show. Garbage takes longer. */
const CHECKS_BEFORE = { killing: 3, retiring: 30 };
/** A runner is not told of smaller changes. */
const CEILING_STEP = 32 * MiB;

/** Keeps a worker's runners, together, within its budget. */
export class MemoryGuard {
  readonly #budget: Budget;
  readonly #runnerBytes: number;
  readonly #bloatedChecks = new WeakMap<RunnerProcess, number>();
  readonly #ceilings = new WeakMap<RunnerProcess, number>();
  #fatalChecks = 0;

  constructor(budget: Budget, runnerBytes: number) {
    this.#budget = budget;
    this.#runnerBytes = runnerBytes;
  }

  check(runners: RunnerProcess[]): void {
    for (const runner of runners) this.#checkRunner(runner);
    const { used, limit } = this.#budget;
    const freeForEach = (limit - used) / Math.max(runners.filter(({ load }) => load > 0).length, 1);
    for (const runner of runners) this.#setCeiling(runner, runner.memory.residentBytes + freeForEach);

    this.#fatalChecks = used > BUDGET.fatal * limit ? this.#fatalChecks + 1 : 0;
    if (this.#fatalChecks > CHECKS_BEFORE.killing) this.#killLargest(runners);
    else if (used > limit) this.#shrinkLargest(runners);
  }

  #setCeiling(runner: RunnerProcess, wanted: number): void {
    const bytes = Math.min(Math.floor(wanted / CEILING_STEP) * CEILING_STEP, this.#runnerBytes);
    if (bytes !== (this.#ceilings.get(runner) ?? this.#runnerBytes)) runner.send({ type: "ceiling", bytes });
    this.#ceilings.set(runner, bytes);
  }

  #shrinkLargest(runners: RunnerProcess[]): void {
    const budget = this.#budget;
    // It can be the largest, and ending runs does not shrink it.
    const overhead = budget.heldBy(OVERHEAD);
    budget.release(OVERHEAD, overhead);
    // Until it has been dropped, what is idle is no reason to end a run.
    const idle = runners.reduce(
      (sum, { memory }) => sum + Math.min(memory.status.idleBytes, memory.heldBy(OVERHEAD)),
      0,
    );
    const excessOver = (share: number): number => Math.ceil(budget.used + overhead - idle - share * budget.limit);
    for (let excess = excessOver(1); excess > 0; excess = excessOver(BUDGET.target)) {
      const tenant = budget.largestTenant() ?? OVERHEAD;
      const holder = mostHeldBy(tenant, runners);
      const held = holder?.memory.heldBy(tenant) ?? 0;
      // Most of the tenant's memory may be in sandboxes, whose engine does the same.
      if (!holder || held * runners.length <= budget.heldBy(tenant) / 2 || budget.used < budget.limit / 4) break;
      const cut = Math.min(held, excessOver(BUDGET.target));
      holder.send({ type: "shrink", tenant, toBytes: held - cut });
      holder.memory.discount(tenant, cut);
    }
    budget.take(OVERHEAD, overhead);
  }

  #killLargest(runners: RunnerProcess[]): void {
    this.#fatalChecks = 0;
    const tenant = this.#budget.largestTenant() ?? OVERHEAD;
    const holder = mostHeldBy(tenant, runners);
    if (holder && holder.memory.heldBy(tenant) > BUDGET.worthKilling * this.#budget.limit) holder.kill("out_of_memory");
    else this.#shrinkLargest(runners);
  }

  #checkRunner(runner: RunnerProcess): void {
    const { memory } = runner;
    memory.measure();
    if (memory.residentBytes > RUNNER.fatal * this.#runnerBytes) return runner.kill("out_of_memory");
    // A fragmented heap belongs to no run, and only a new process gives it back.
    const isBloated = memory.heldBy(OVERHEAD) > RUNNER.bloated * this.#runnerBytes;
    const checks = isBloated ? (this.#bloatedChecks.get(runner) ?? 0) + 1 : 0;
    this.#bloatedChecks.set(runner, checks);
    if (checks > CHECKS_BEFORE.retiring) runner.retire("out_of_memory");
  }
}

function mostHeldBy(tenant: string, runners: RunnerProcess[]): RunnerProcess | undefined {
  return runners.toSorted((a, b) => b.memory.heldBy(tenant) - a.memory.heldBy(tenant))[0];
}
