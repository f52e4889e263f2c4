import type { Budget } from "@fnq/budget";
import { MiB, type RunError } from "@fnq/protocol";

/** The rest is kept free, so that a tenant that needs little can start an isolate while sandboxes hold all they can. */
const FULL = 15 / 16;
/** A tenant gives way to one that waits for room only if it holds this many times what the other would. */
const MUCH_MORE = 4;
/** Isolates share the budget, and can overrun it while no sandbox changes. */
const CHECK_MS = 200;

/** The memory of one run, install or session, as far as it is known. */
export interface Charge {
  readonly bytes: number;
  /** Replaces the estimate, or the last measurement. */
  set(bytes: number): void;
  /** Ends what is charged for. Until this is set, it is not ended to make room. */
  end?(error: RunError): void;
  /** Later measurements are ignored. */
  release(): void;
}

/**
 * Keeps the worker's memory budget up to date with what its sandboxes take, and within its limit.
 *
 * A run's own limit is far more than most runs use, so reserving it would leave room for only two or three. A run is
 * instead admitted on a small estimate, and then charged what its router measures. Runs can therefore outgrow the
 * budget together. Idle sessions are then closed, and if that is not enough, the tenant that holds most loses its
 * largest runs.
 */
export class MemoryLedger {
  readonly #budget: Budget;
  readonly #closeIdleSession: () => boolean;
  readonly #charges = new Map<Charge, string>();
  readonly #timer = setInterval(() => this.#relieve(), CHECK_MS).unref();

  constructor(budget: Budget, closeIdleSession: () => boolean) {
    this.#budget = budget;
    this.#closeIdleSession = closeIdleSession;
  }

  /** A tenant's first run need only fit, or its own idle session could keep it out. */
  hasRoom(tenant: string, bytes: number, isFirstRun: boolean): boolean {
    return this.#budget.hasRoom(tenant, bytes) || (isFirstRun && bytes <= this.#budget.share);
  }

  /** Ends a run of a tenant that holds much more than this one would. Returns whether there was one. */
  endRunFor(tenant: string, bytes: number): boolean {
    return this.#endLargestRun(MUCH_MORE * (this.#budget.heldBy(tenant) + bytes));
  }

  charge(tenant: string, estimate: number): Charge {
    const charge = {
      bytes: estimate,
      set: (bytes: number): void => {
        if (!this.#charges.has(charge)) return;
        this.#budget.take(tenant, bytes - charge.bytes);
        charge.bytes = bytes;
        this.#relieve();
      },
      release: (): void => {
        if (this.#charges.delete(charge)) this.#budget.release(tenant, charge.bytes);
      },
    };
    this.#charges.set(charge, tenant);
    this.#budget.take(tenant, estimate);
    return charge;
  }

  close(): void {
    clearInterval(this.#timer);
  }

  #relieve(): void {
    while (this.#budget.used > this.#budget.limit * FULL) {
      if (!this.#closeIdleSession() && !this.#endLargestRun(0)) return;
    }
  }

  /** Of the tenant that holds most, if that is more than `leastBytes`. Returns whether a run was ended. */
  #endLargestRun(leastBytes: number): boolean {
    const tenant = this.#budget.largestTenant();
    const held = tenant === undefined ? 0 : this.#budget.heldBy(tenant);
    const charges = [...this.#charges].flatMap(([charge, owner]) => (owner === tenant ? [charge] : []));
    // If most of it is in isolates, it is for their engine to end one.
    if (held <= leastBytes || 2 * charges.reduce((sum, { bytes }) => sum + bytes, 0) < held) return false;
    const [largest] = charges.filter(({ end }) => end).sort((a, b) => b.bytes - a.bytes);
    if (!largest) return false;
    // At once, as more runs would otherwise be ended while this one's processes are on their way out.
    largest.release();
    largest.end?.(shareError(largest.bytes, held, this.#budget.limit));
    return true;
  }
}

function shareError(runBytes: number, tenantBytes: number, limitBytes: number): RunError {
  const [run, tenant, limit] = [runBytes, tenantBytes, limitBytes].map((bytes) => Math.round(bytes / MiB));
  return {
    code: "memory_limit",
    message:
      `The worker ran short of memory, and this tenant held the largest share: ${tenant} MB of the ${limit} MB for ` +
      `all runs (WORKER_MEMORY_MB). Its largest run, this one with ${run} MB, was ended. Use less, or run fewer at once.`,
  };
}
