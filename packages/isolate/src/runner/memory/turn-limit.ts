// A runner holds far more runs than could all reach their memory limits, and watching its memory is not enough: thirty
// threads that each fill a 100 MB array cannot be interrupted, and all finish together. But a run only grows during a
// turn, while its code is running. So each turn reserves its run's whole limit, and a tenant's reservations are bounded.
// Further turns wait, which costs little, as they would only have shared the same cores. When the reservations of all
// tenants exceed what is free, turns also begin a few at a time, and fewer still while the runner is growing.
import { Budget } from "@fnq/budget";
import { MiB } from "@fnq/protocol";
import { TenantLines } from "../tenant-lines.ts";

/** A runner that gains this much between two measurements counts as growing for a while. */
const GROWING = { bytes: 2 * MiB, forMs: 100 };
/** On a busy machine a turn may get no core for a while, which must not be taken for a turn that does not grow. */
const OBSERVED_AFTER = { cpuMs: 5, ms: 500 };

/**
 * A turn is its tenant's only one, in a new run or in a resumed one, or else a further one. Each kind has its own
 * allowance in a growing runner, so that a quiet tenant does not wait behind those that are making it grow.
 */
type Kind = "new" | "resumed" | "further";
const PACE = {
  tight: { unobserved: 2, new: 3, resumed: 3, further: 0 },
  /** Three turns could take all that is free. */
  full: { unobserved: 1, new: 1, resumed: 1, further: 0 },
};

export interface TurnTaker {
  readonly tenant: string;
  readonly limitBytes: number;
  readonly cpuMs: number;
}

/** Decides which runs may be in a turn at once. */
export class TurnLimit<Run extends TurnTaker> {
  readonly #reserved: Budget;
  readonly #running = new Map<Run, { kind: Kind; beganAt: number }>();
  /** Those whose growth cannot have been seen yet, each with its CPU time when it began. */
  readonly #unobserved = new Map<Run, number>();
  readonly #waiting = new TenantLines<Run>();
  readonly #resume: (run: Run) => void;
  #residentBytes = 0;
  #freeBytes: number;
  #growing = false;
  #grewAt = -Infinity;

  constructor(memoryBytes: number, resume: (run: Run) => void) {
    this.#freeBytes = memoryBytes;
    // A tenant settles below half of a budget, so one alone reserves less than the runner's memory.
    this.#reserved = new Budget(2 * memoryBytes);
    this.#resume = resume;
  }

  get waiting(): number {
    return this.#waiting.size;
  }

  get running(): Run[] {
    return [...this.#running.keys()];
  }

  /** New runs get half of a tenant's share, so that they cannot hold up its runs whose timeouts are already counting. */
  hasRoomToStart(run: Run): boolean {
    return this.#fits(run, this.#reserved.share / 2);
  }

  /** When the latest of the tenant's present turns began. */
  lastBeganAt(tenant: string): number {
    return Math.max(...this.#running.entries().map(([run, { beganAt }]) => (run.tenant === tenant ? beganAt : 0)));
  }

  /** Whether a turn must wait a moment, although its tenant has room. */
  isTooSoon(run: Run, stage: "new" | "resumed"): boolean {
    if (this.#reserved.used + run.limitBytes <= this.#freeBytes) return false;
    const pace = PACE[this.#freeBytes < 3 * run.limitBytes ? "full" : "tight"];
    if (!this.#growing && this.#unobserved.size < pace.unobserved) return false;
    const kind = this.#kindOf(run, stage);
    return this.#running.values().reduce((alike, other) => alike + Number(other.kind === kind), 0) >= pace[kind];
  }

  begin(run: Run, stage: "new" | "resumed"): void {
    this.#running.set(run, { kind: this.#kindOf(run, stage), beganAt: performance.now() });
    this.#unobserved.set(run, run.cpuMs);
    this.#reserved.take(run.tenant, run.limitBytes);
  }

  /** Begins the run's next turn and resumes it, now or when there is room. */
  request(run: Run): void {
    this.#waiting.add(run.tenant, run);
    this.#resumeNext();
  }

  /** Ends the run's turn, or its wait for one. */
  end(run: Run): void {
    this.#waiting.delete(run.tenant, run);
    this.#unobserved.delete(run);
    if (this.#running.delete(run)) this.#reserved.release(run.tenant, run.limitBytes);
    this.#resumeNext();
  }

  observe(residentBytes: number, ceilingBytes: number): void {
    this.#freeBytes = ceilingBytes - residentBytes;
    const now = performance.now();
    if (residentBytes - this.#residentBytes > GROWING.bytes) this.#grewAt = now;
    this.#growing = now - this.#grewAt < GROWING.forMs;
    this.#residentBytes = residentBytes;
    for (const [run, cpuMs] of this.#unobserved) {
      const ageMs = now - (this.#running.get(run)?.beganAt ?? 0);
      if (run.cpuMs - cpuMs >= OBSERVED_AFTER.cpuMs || ageMs >= OBSERVED_AFTER.ms) this.#unobserved.delete(run);
    }
    this.#resumeNext();
  }

  #kindOf({ tenant }: Run, stage: "new" | "resumed"): Kind {
    return this.#reserved.heldBy(tenant) > 0 ? "further" : stage;
  }

  #fits({ tenant, limitBytes }: Run, share: number): boolean {
    const held = this.#reserved.heldBy(tenant);
    return held === 0 || held + limitBytes <= share;
  }

  readonly #mayResume = (run: Run): boolean => this.#fits(run, this.#reserved.share) && !this.isTooSoon(run, "resumed");

  #resumeNext(): void {
    while (this.#waiting.size > 0) {
      const run = this.#waiting.takeNext(this.#mayResume);
      if (!run) return;
      this.begin(run, "resumed");
      this.#resume(run);
    }
  }
}
