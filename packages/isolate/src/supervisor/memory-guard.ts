// Each runner keeps itself within its own limit. But a worker may have more runners than RUNNER_PROCESSES, shares its
// memory with local sandboxes, and cannot rely on a runner that is stuck in a built-in. On Kubernetes, a container that
// runs out of memory loses all its processes. So the worker measures its runners, and acts in steps: idle isolates go,
// then the largest runs of the tenant that holds most, and only if that fails, a whole process.
import type { Budget } from "@fnq/budget";
import { OVERHEAD } from "./runner-memory.ts";
import type { RunnerProcess } from "./runner-process.ts";

/** Multiples of a runner's limit. */
const RUNNER = { fatal: 2, bloated: 0.75 };
/** Multiples of the budget, which is 70% of the worker's memory. */
const BUDGET = { fatal: 1.25, target: 7 / 8 };
/** A runner's report and its answer to a demand take a check or two. */
const CHECKS_BEFORE = { shrinking: 1, killing: 3, retiring: 30 };

/** Keeps a worker's runners, together, within its budget. */
export class MemoryGuard {
  readonly #budget: Budget;
  readonly #runnerBytes: number;
  readonly #bloatedChecks = new WeakMap<RunnerProcess, number>();
  #overrunChecks = 0;

  constructor(budget: Budget, runnerBytes: number) {
    this.#budget = budget;
    this.#runnerBytes = runnerBytes;
  }

  check(runners: RunnerProcess[]): void {
    for (const runner of runners) this.#checkRunner(runner);
    const { used, limit } = this.#budget;
    this.#overrunChecks = used > limit ? this.#overrunChecks + 1 : 0;
    if (this.#overrunChecks === 0) return;
    for (const runner of runners) runner.send({ type: "drop-idle" });

    const tenant = this.#budget.largestTenant() ?? OVERHEAD;
    const [holder] = runners.toSorted((a, b) => b.memory.heldBy(tenant) - a.memory.heldBy(tenant));
    const held = holder?.memory.heldBy(tenant) ?? 0;
    // The tenant may hold its memory in sandboxes, whose engine does the same.
    if (!holder || held === 0) return;
    if (this.#overrunChecks > CHECKS_BEFORE.killing && used > BUDGET.fatal * limit) {
      this.#overrunChecks = 0;
      holder.kill("out_of_memory");
    } else if (this.#overrunChecks > CHECKS_BEFORE.shrinking && tenant !== OVERHEAD) {
      holder.send({ type: "shrink", tenant, toBytes: held - (used - BUDGET.target * limit) });
    }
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
