import { setTimeout as sleep } from "node:timers/promises";
import type { Budget } from "@fnq/budget";
import type { Declined, LoadedRun } from "@fnq/engine";
import { failure, MiB, type Outcome, type RunEvent } from "@fnq/protocol";
import { batcher } from "../batcher.ts";
import { Intake } from "../bullmq/intake.ts";
import { type Keyring, UnknownKeyError } from "../keyring.ts";
import type { Partition } from "../partition.ts";
import { errorFor, type Reason } from "../record.ts";
import type { Argument } from "../redis/scripts.ts";
import { splitLine } from "../redis/subscriber.ts";
import { isSlice } from "../slices.ts";
import type { CallOuts } from "./call-outs.ts";
import { type EncodedItems, type EncodedOutcome, encodeItems, encodeOutcome } from "./encoded-outcome.ts";
import type { Gathering } from "./gathering.ts";
import { BUFFERS_FULL, type Claimed, LeasedRun, type LeaseHolder, type ReleaseReason } from "./leased-run.ts";
import { type Member, Membership } from "./membership.ts";
import { OutcomeWriter } from "./outcome-writer.ts";
import type { Replication } from "./replication.ts";
import { NoRoomError, RunLoader, type Stored } from "./run-loader.ts";
import { PartitionSlots, type Slots } from "./slots.ts";

const RETRY_MS = 100;
/** How long a line waits after its run was declined. Trying a run again means reading its inputs again. */
const THROTTLE_MS = { least: 50, perMiB: 50 };

/** A run's outcome, or those of a slice's items. */
type Executed = EncodedOutcome | EncodedItems;

/** What a worker does with its runs. */
export interface RunHandler {
  /** Must not reject. */
  execute(run: LeasedRun, loaded: LoadedRun): Promise<Outcome | Declined>;
  /** Resolves to the outcomes of the items that succeeded, by their places. Must not reject. */
  trySlice(slice: LeasedRun, loaded: LoadedRun): Promise<(Outcome | undefined)[] | Declined>;
  /** The outcome is now the run's final state. It comes without its result and its logs. */
  finished?(run: Pick<LeasedRun, "id" | "tenant" | "head">, outcome: Outcome, queuedMs: number): void;
  released?(why: ReleaseReason): void;
}

/** What a worker's partitions share. */
export interface WorkerParts {
  workerId: string;
  hasSandbox: boolean;
  handler: RunHandler;
  keyring: Keyring;
  slots: Slots;
  buffers: Budget;
  callOuts: CallOuts;
  replication: Replication;
  /** Absent with one partition. */
  gathering: Gathering | undefined;
  /** A number that no other claim of this worker has. */
  nextClaim(): number;
  /** There may be more room than the partitions have been told. */
  roomGrew(): void;
}

/** A worker's runs from one partition: it claims each, has it executed, and stores its outcome or gives it back. */
export class PartitionConsumer implements LeaseHolder, Member {
  readonly workerId: string;
  readonly hasSandbox: boolean;
  readonly partition: Partition;
  readonly slots: PartitionSlots;
  readonly buffers: Budget;
  readonly membership = new Membership(this);
  readonly #worker: WorkerParts;
  readonly #loader: RunLoader;
  readonly #writer: OutcomeWriter;
  readonly #held = new Map<string, LeasedRun>();
  readonly #mark = batcher((args) => this.#worker.replication.run<number[]>(this.partition, "mark", args));
  readonly #append = batcher((args) => this.partition.run<never[]>("append-events", args));
  readonly #release = batcher((args) => this.partition.run<never[]>("release", args));
  /** The runs on which the last audit found that Redis and this worker disagreed, each as its id and lease. */
  #disputed = new Set<string>();
  #intake: Intake | undefined;

  constructor(partition: Partition, worker: WorkerParts) {
    ({ workerId: this.workerId, hasSandbox: this.hasSandbox, buffers: this.buffers } = worker);
    this.partition = partition;
    this.slots = new PartitionSlots(worker.slots, partition.state);
    this.#worker = worker;
    this.#loader = new RunLoader(partition, worker.keyring);
    this.#writer = new OutcomeWriter(partition, () => this.#advertisement());
  }

  async open(): Promise<void> {
    await this.membership.join();
    this.#intake = new Intake(this.partition, this.slots, (ids) => this.#claim(ids));
  }

  /** Resolves when the last job has been taken. */
  async startDraining(): Promise<void> {
    void this.membership.beat();
    for (const run of this.#held.values()) run.handBackIfAsking();
    await this.#intake?.close();
  }

  /** A message from a script: that a tool call has been answered, or why the run must stop. */
  receive(id: string, message: string): void {
    const [what, answer] = splitLine(message);
    if (what === "answered") this.#held.get(id)?.toolCalls?.answered(answer);
    else this.stop(id, what);
  }

  stop(id: string, reason: string): void {
    const run = this.#held.get(id);
    run?.stop.request(errorFor(reason as Reason, run.head));
  }

  expelled(): void {
    for (const run of this.#held.values()) run.abandon();
  }

  /**
   * A failover can make Redis forget a claim, or the end of a run. A claim or an outcome that is on its way looks the
   * same for a moment, so only what two audits in a row disagree on is put right.
   */
  reconcile(leases: Map<string, string>): void {
    const [earlier, disputed] = [this.#disputed, (this.#disputed = new Set<string>())];
    const isLasting = (id: string, lease: string): boolean => {
      disputed.add(`${id} ${lease}`);
      return earlier.has(`${id} ${lease}`);
    };
    for (const [id, lease] of leases) {
      if (this.#held.get(id)?.lease === lease || !isLasting(id, lease)) continue;
      const why = this.#worker.callOuts.mayHaveCalledOut(id, lease) ? "lost-called-out" : "lost";
      this.#worker.handler.released?.(why);
      this.#release([id, lease, why, 0]).catch((error) => this.partition.failed(error));
    }
    for (const run of this.#held.values())
      if (leases.get(run.id) !== run.lease && isLasting(run.id, run.lease)) run.abandon();
  }

  async mark(run: LeasedRun, field: string, value: number): Promise<boolean> {
    if (field === "calledOut") this.#worker.callOuts.add(run.id, run.lease);
    return (await this.#untilAnswered(run, () => this.#mark([run.id, run.lease, field, value]))) === 1;
  }

  confirmLease(): Promise<void> {
    return this.membership.confirm();
  }

  async append(run: LeasedRun, event: RunEvent): Promise<void> {
    const offset = event.type === "log" ? event.offset + event.text.length : event.index + 1;
    const args = [run.id, run.lease, event.type, offset, `${JSON.stringify(event)}\n`];
    await this.#append(args).catch((error) => this.partition.failed(error));
  }

  async sendCalls(run: LeasedRun, calls: Argument[]): Promise<string[]> {
    try {
      // The logs that came before a call are shown with it.
      if (run.eventsStored) await run.eventsStored;
      return await this.partition.run<string[]>("call-tools", [run.id, run.lease, ...calls]);
    } catch (error) {
      this.partition.failed(error);
      return [];
    } finally {
      if (this.slots.all.draining) run.handBackIfAsking();
    }
  }

  waitingChanged(waiting: boolean): void {
    this.slots.waiting += waiting ? 1 : -1;
    if (!waiting) return;
    this.slots.all.prefetch.gotThrough();
    this.#worker.roomGrew();
  }

  #advertisement(): Argument[] {
    return [this.workerId, ...this.slots.advertise()];
  }

  async #claim(ids: string[]): Promise<void> {
    const lease = `${this.workerId}/${this.#worker.nextClaim()}`;
    const args = [...this.#advertisement(), lease, this.slots.all.sharedRoom, ...ids];
    this.slots.take(ids.length);
    try {
      for (const claimed of await this.partition.run<Claimed[]>("claim", args)) {
        void this.#hold(new LeasedRun(claimed, lease, this), [claimed[7], claimed[8], claimed[9]]);
      }
    } finally {
      this.slots.take(-ids.length);
    }
  }

  async #hold(run: LeasedRun, stored: Stored): Promise<void> {
    const { tenant, head } = run;
    // After a lapse of the lease, or a failover, the same run may be claimed again.
    this.#held.get(run.id)?.abandon();
    this.#held.set(run.id, run);
    this.slots.take(1);
    const executed = await this.#execute(run, stored);
    run.waiting(false);
    if (run.eventsStored) await run.eventsStored;
    const end = typeof executed === "string" ? executed : await this.#store(run, executed);
    if (typeof end === "string") await this.#giveBack(run, end);
    else
      for (const { id, outcome, queuedMs } of end)
        this.#worker.handler.finished?.({ id, tenant, head }, outcome, queuedMs);

    if (this.#held.get(run.id) === run) this.#held.delete(run.id);
    run.waiting(false);
    run.hold(0);
    this.slots.take(-1);
    if (this.slots.all.partitions.length > 1) this.#worker.roomGrew();
  }

  /** Resolves to the outcomes that are now final. */
  async #store(run: LeasedRun, executed: Executed): Promise<EncodedOutcome[] | "repeat"> {
    if (Array.isArray(executed)) {
      if (executed.length > 0) this.slots.all.prefetch.gotThrough();
      return (await this.#untilAnswered(run, () => this.#writer.storeItems(run, executed))) ?? [];
    }
    this.slots.all.prefetch.gotThrough();
    const gathered = this.#worker.gathering?.hold(run.waitedHereMs(executed.outcome));
    if (gathered && typeof executed.json === "string") await gathered;
    const end = await this.#writer.store(run, executed);
    return end === "repeat" ? end : end ? [end] : [];
  }

  async #execute(run: LeasedRun, stored: Stored): Promise<Executed | ReleaseReason> {
    if (!run.retrySafe && this.#worker.callOuts.mayHaveCalledOut(run.id, run.lease)) return "lost-called-out";
    let loaded: LoadedRun;
    try {
      loaded = await this.#loader.load(run, stored);
    } catch (error) {
      return this.#loadFailed(run, error);
    }
    if (loaded.items) {
      const outcomes = await this.#worker.handler.trySlice(run, loaded);
      return "declined" in outcomes ? outcomes.declined : encodeItems(run, outcomes);
    }
    const outcome = await this.#worker.handler.execute(run, loaded);
    run.closeToolCalls();
    if (run.handingBack) return "repeat";
    return "declined" in outcome ? outcome.declined : encodeOutcome(run, outcome);
  }

  #loadFailed(run: LeasedRun, error: unknown): Executed | ReleaseReason {
    if (error instanceof UnknownKeyError) return "key";
    if (error instanceof NoRoomError) {
      if (run.bytes === 0 || this.buffers.used > run.bytes) return "memory";
      // Nothing else is in its way, so waiting would not help.
      return isSlice(run.id) ? [] : encodeOutcome(run, failure(BUFFERS_FULL));
    }
    if (!run.stop.reason) this.partition.failed(error);
    return "load";
  }

  async #giveBack(run: LeasedRun, why: ReleaseReason): Promise<void> {
    this.#worker.handler.released?.(why);
    const throttleMs = Math.round(THROTTLE_MS.least + (THROTTLE_MS.perMiB * run.bytes) / MiB);
    await this.#untilAnswered(run, () => this.#release([run.id, run.lease, why, throttleMs]));
  }

  /** Resolves to nothing if the run stops being this worker's first. */
  async #untilAnswered<Answer>(run: LeasedRun, send: () => Promise<Answer>): Promise<Answer | undefined> {
    while (!run.abandoned) {
      try {
        return await send();
      } catch (error) {
        this.partition.failed(error);
        await sleep(RETRY_MS);
      }
    }
    return undefined;
  }
}
