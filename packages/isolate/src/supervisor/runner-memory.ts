import { Budget } from "@fnq/budget";
import type { RunnerStatus } from "../channel/messages.ts";
import { ResidentMemory } from "../resident-memory.ts";

/** Is charged for what no tenant's runs take: Node itself, idle isolates and garbage. No tenant can have this name. */
export const OVERHEAD = "\0runners";

/** What one runner takes of the worker's memory, and for whom. It keeps the worker's budget up to date. */
export class RunnerMemory {
  /** The inputs of runs that wait to start there. The worker holds them too, and then the socket does. */
  readonly queuedInputs: Budget;
  residentBytes = 0;
  status: RunnerStatus = { residentBytes: 0, tenants: [], idleBytes: 0, waitingTurns: 0, waitingSlowCalls: 0 };
  readonly #budget: Budget;
  /** A runner says how its memory divides. How much it has, the kernel says, except where there is no /proc. */
  #resident: ResidentMemory | undefined;
  #charged = new Map<string, number>();

  constructor(budget: Budget, limitBytes: number, pid: number | undefined) {
    this.#budget = budget;
    this.queuedInputs = new Budget(limitBytes / 4);
    if (process.platform === "linux" && pid !== undefined) this.#resident = new ResidentMemory(pid);
  }

  heldBy(tenant: string): number {
    return this.#charged.get(tenant) ?? 0;
  }

  measure(): void {
    this.residentBytes = Math.floor(this.#resident?.bytes() ?? this.status.residentBytes);
    const claimed = this.status.tenants.reduce((sum, [, bytes]) => sum + bytes, 0);
    // An array that has not been written to is claimed, and takes no memory.
    const scale = claimed > this.residentBytes ? this.residentBytes / claimed : 1;
    const charges = new Map(this.status.tenants.map(([tenant, bytes]) => [tenant, Math.floor(bytes * scale)]));
    const explained = charges.values().reduce((sum, bytes) => sum + bytes, 0);
    this.#charge(charges.set(OVERHEAD, this.residentBytes - explained));
  }

  /** Counts memory as gone that the runner has been told to free, until it is next measured. */
  discount(tenant: string, bytes: number): void {
    this.#charged.set(tenant, this.heldBy(tenant) - bytes);
    this.#budget.release(tenant, bytes);
  }

  close(): void {
    this.#resident?.close();
    this.#resident = undefined;
    this.#charge(new Map());
  }

  #charge(charges: Map<string, number>): void {
    for (const [tenant, bytes] of this.#charged) this.#budget.release(tenant, bytes);
    for (const [tenant, bytes] of charges) this.#budget.take(tenant, bytes);
    this.#charged = charges;
  }
}
