import type { Budget } from "@fnq/budget";
import { type Declined, Stop } from "@fnq/engine";
import type { Outcome, RunError, RunEvent } from "@fnq/protocol";
import type { Head } from "../record.ts";
import type { Argument } from "../redis/scripts.ts";
import { ToolCalls, type ToolReply } from "./tool-calls.ts";

/** A run as lua/claim.lua gives it. */
export type Claimed = [
  id: string,
  tenant: string,
  head: string,
  attempts: number,
  acceptedAt: string,
  queuedMs: string,
  ttlLeftMs: number,
  spec: string,
  input: string,
  sealed: string,
  expedited: number,
];

/** Why a worker gives a run back, as lua/release.lua lists them. */
export type ReleaseReason = Declined["declined"] | "key" | "load" | "repeat" | "lost" | "lost-called-out";

/**
 * Past these parts of the worker's buffers, a tenant that is over its share must give way. The outcomes of its runs that
 * can be repeated go first, as nothing is lost with them.
 */
const CROWDED = { repeatable: 0.7, other: 0.85 };

export const BUFFERS_FULL: RunError = {
  code: "memory_limit",
  message:
    "The inputs, logs and results of this tenant's runs are more than its share of the worker's memory " +
    "(WORKER_MEMORY_MB). Collect its finished runs, or run fewer at once with limits.concurrency.",
};

/** What a leased run needs of its consumer. */
export interface LeaseHolder {
  /** The bytes of inputs, logs and outcomes that each tenant's runs have in this process. */
  readonly buffers: Budget;
  /** Resolves to whether the run may go on. */
  mark(run: LeasedRun, field: "calledOut" | "attempts", value: number): Promise<boolean>;
  confirmLease(): Promise<void>;
  append(run: LeasedRun, event: RunEvent): Promise<void>;
  /** Never rejects. */
  sendCalls(run: LeasedRun, calls: Argument[]): Promise<string[]>;
  waitingChanged(waiting: boolean): void;
}

/** A run that this worker holds the lease on. It serves as the executor's hooks. */
export class LeasedRun {
  readonly id: string;
  readonly tenant: string;
  readonly head: Head;
  readonly lease: string;
  readonly createdAt: number;
  /** When its TTL ends, on this machine's clock. */
  readonly startBy: number;
  readonly stop = new Stop();
  attempts: number;
  /** It is another worker's now, or about to be, so its outcome here counts for nothing. */
  abandoned = false;
  /** It has been stopped so that another worker can repeat it. */
  handingBack = false;
  /** This attempt's, once it has made one. */
  toolCalls: ToolCalls | undefined;
  /** The outcome waits for this, so that readers see logs and yields in their order. */
  eventsStored: Promise<void> | undefined;
  /** What it has of the worker's buffers. */
  bytes = 0;
  readonly #holder: LeaseHolder;
  readonly #claimedAt = performance.now();
  readonly #queuedMs: number;
  /** A caller is waiting for it before it collects the outcomes that fill its tenant's share. */
  readonly #expedited: boolean;
  #calledOut: Promise<boolean> | undefined;
  #waiting = false;

  constructor(claimed: Claimed, lease: string, holder: LeaseHolder) {
    [this.id, this.tenant, , this.attempts] = claimed;
    this.head = JSON.parse(claimed[2]) as Head;
    this.createdAt = Number(claimed[4]);
    this.#queuedMs = Number(claimed[5]);
    this.startBy = Date.now() + claimed[6];
    this.#expedited = claimed[10] === 1;
    this.lease = lease;
    this.#holder = holder;
  }

  get retrySafe(): boolean {
    return this.head.retrySafe;
  }

  get mayRepeat(): boolean {
    return this.retrySafe || !this.#calledOut;
  }

  /** Whether its tenant holds more than its share of buffers that are nearly full. */
  isCrowdingOut(canBeRepeated: boolean): boolean {
    const { buffers } = this.#holder;
    const isCrowded = buffers.used > buffers.limit * CROWDED[canBeRepeated ? "repeatable" : "other"];
    return isCrowded && buffers.used > this.bytes && !buffers.hasRoom(this.tenant, 0);
  }

  /** All the time since it was accepted that it did not spend running. */
  queuedMs(outcome: Pick<Outcome, "runMs">): number {
    return this.#queuedMs + this.waitedHereMs(outcome);
  }

  /** The part of that since it was claimed. */
  waitedHereMs({ runMs }: Pick<Outcome, "runMs">): number {
    return performance.now() - this.#claimedAt - runMs;
  }

  /** Takes room for some of its inputs, unless its tenant has none. A run that is alone in the buffers has them all. */
  reserve(bytes: number): boolean {
    const { buffers } = this.#holder;
    const isFree = buffers.used + bytes <= buffers.limit;
    const hasRoom = buffers.hasRoom(this.tenant, bytes) || (isFree && (this.#expedited || buffers.used === this.bytes));
    if (hasRoom) this.hold(this.bytes + bytes);
    return hasRoom;
  }

  /** Sets what it has of the worker's buffers, whether or not there is room. */
  hold(bytes: number): void {
    this.#holder.buffers.take(this.tenant, bytes - this.bytes);
    this.bytes = bytes;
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

  /** Resolves when the caller has answered, in the order in which the code must get its answers. */
  callTool(name: string, input: string): Promise<ToolReply> {
    this.toolCalls ??= new ToolCalls({
      send: (calls) => this.#holder.sendCalls(this, calls),
      grew: (chars) => this.#grow(chars),
    });
    return this.toolCalls.call(name, input);
  }

  /** Ends an attempt's tool calls. */
  closeToolCalls(): void {
    this.toolCalls?.close();
    this.toolCalls = undefined;
  }

  /** A caller may take an hour to answer, and a worker that is stopping need not wait for that. */
  handBackIfAsking(): void {
    if (!this.toolCalls?.waiting || !this.mayRepeat || this.stop.reason) return;
    this.handingBack = true;
    this.stop.request({ code: "worker_lost", message: "The worker is stopping." });
  }

  beforeRepeat(): Promise<boolean> {
    this.closeToolCalls();
    return this.#holder.mark(this, "attempts", ++this.attempts);
  }

  emit(event: RunEvent): void {
    this.#grow((event.type === "log" ? event.text : event.value).length);
    if (this.stop.reason !== BUFFERS_FULL) this.eventsStored = this.#holder.append(this, event);
  }

  waiting(waiting: boolean): void {
    if (waiting !== this.#waiting) this.#holder.waitingChanged((this.#waiting = waiting));
  }

  abandon(): void {
    this.abandoned = true;
    this.stop.request({ code: "worker_lost", message: "The worker no longer holds the run." });
  }

  #grow(bytes: number): void {
    this.hold(this.bytes + bytes);
    if (bytes > 0 && this.isCrowdingOut(false)) this.stop.request(BUFFERS_FULL);
  }
}
