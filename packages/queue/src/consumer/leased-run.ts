import { Stop, type LoadedRun } from "@fnq/engine";
import type { Outcome, RunEvent } from "@fnq/protocol";
import type { Head } from "../record.ts";

/** A run as lua/claim.lua gives it. */
export type Claimed = [
  id: string,
  tenant: string,
  head: string,
  attempts: number,
  queuedMs: string,
  spec: string,
  input: string,
  sealed: string,
  named: string,
];

/** What a held run needs of its consumer. */
export interface Holder {
  load(run: LeasedRun, claimed: Claimed): Promise<LoadedRun>;
  /** Resolves to whether the run may go on. */
  mark(run: LeasedRun, field: "calledOut" | "attempts", value: number): Promise<boolean>;
  confirmLease(): Promise<void>;
  append(run: LeasedRun, event: RunEvent): Promise<void>;
  waitingChanged(waiting: boolean): void;
}

/** A run that this worker holds the lease on. It serves as the executor's hooks. */
export class LeasedRun {
  readonly id: string;
  readonly tenant: string;
  readonly head: Head;
  readonly lease: string;
  readonly stop = new Stop();
  readonly loaded: Promise<LoadedRun>;
  attempts: number;
  /** It is another worker's now, or about to be, so its outcome here counts for nothing. */
  abandoned = false;
  /** The outcome waits for this, so that readers see logs and yields in their order. */
  eventsStored: Promise<void> | undefined;
  readonly #holder: Holder;
  readonly #claimedAt = performance.now();
  readonly #queuedMs: number;
  #calledOut: Promise<boolean> | undefined;
  #waiting = false;

  constructor(claimed: Claimed, lease: string, holder: Holder) {
    [this.id, this.tenant, , this.attempts] = claimed;
    this.head = JSON.parse(claimed[2]) as Head;
    this.#queuedMs = Number(claimed[4]);
    this.lease = lease;
    this.#holder = holder;
    this.loaded = holder.load(this, claimed);
  }

  get retrySafe(): boolean {
    return this.head.retrySafe;
  }

  /** All the time since it was accepted that it did not spend running. */
  queuedMs({ runMs }: Outcome): number {
    return this.#queuedMs + performance.now() - this.#claimedAt - runMs;
  }

  /** The first call out is stored. Each later one needs only a lease that is known to stand. */
  async beforeCallOut(): Promise<void> {
    const allowed = await (this.#calledOut ??= this.#holder.mark(this, "calledOut", 1));
    await this.#holder.confirmLease();
    if (allowed && !this.abandoned) return;
    // Whatever refused it is also stopping the run, which should not fail of this error first.
    await new Promise((resolve) => this.stop.listen(resolve));
    throw new Error("The run has been stopped.");
  }

  beforeRepeat(): Promise<boolean> {
    return this.#holder.mark(this, "attempts", ++this.attempts);
  }

  emit(event: RunEvent): void {
    this.eventsStored = this.#holder.append(this, event);
  }

  waiting(waiting: boolean): void {
    if (waiting !== this.#waiting) this.#holder.waitingChanged((this.#waiting = waiting));
  }

  abandon(): void {
    this.abandoned = true;
    this.stop.request({ code: "worker_lost", message: "The worker no longer holds the run." });
  }
}
