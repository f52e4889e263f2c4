import { setTimeout as sleep } from "node:timers/promises";
import type { LoadedRun } from "@fnq/engine";
import { finalStatus, type Outcome, type RunEvent, runJson } from "@fnq/protocol";
import { batcher } from "../batcher.ts";
import type { Keyring } from "../keyring.ts";
import { errorFor, type Reason } from "../record.ts";
import { Store, type StoreOptions } from "../store.ts";
import { Appetite } from "./appetite.ts";
import { Intake, type Slots } from "./intake.ts";
import { type Claimed, LeasedRun, type Holder } from "./leased-run.ts";
import { type Member, Membership } from "./membership.ts";
import { encodeOutput, RunLoader } from "./run-loader.ts";

/** Runs that start to wait make room for more, which Redis hears of together. */
const OFFER_AFTER_MS = 15;

export interface ConsumerOptions extends StoreOptions {
  /** Unique to this process. */
  workerId: string;
  concurrency: number;
  keyring: Keyring;
  /** Must not reject. */
  execute(run: LeasedRun): Promise<Outcome>;
  /** The outcome is now the run's final state. */
  finished?(run: LeasedRun, outcome: Outcome, queuedMs: number): void;
}

/**
 * A worker's side of the queue. BullMQ hands it the ids of runs. Once it has claimed them the job is
 * done, and the runs are held by the worker's own lease, which any process can see to have lapsed.
 */
export class Consumer implements Holder, Member, Slots {
  readonly #options: ConsumerOptions;
  readonly #store: Store;
  readonly #membership: Membership;
  readonly #loader: RunLoader;
  readonly #appetite = new Appetite();
  readonly #held = new Map<string, LeasedRun>();
  readonly #mark = batcher((args) => this.#store.run<number[]>("mark", args));
  readonly #append = batcher((args) => this.#store.run<never[]>("append-events", args));
  readonly #finish = batcher((args) =>
    this.#store.run<number[]>("finish", [this.#membership.id, ...this.offer(), ...args]),
  );
  #intake: Intake | undefined;
  #change: PromiseWithResolvers<void> | undefined;
  /** Runs held, and runs being claimed. */
  #slotsInUse = 0;
  #claims = 0;
  #draining = false;
  #offerTimer: NodeJS.Timeout | undefined;

  constructor(options: ConsumerOptions) {
    this.#options = options;
    this.#store = new Store(options, "wait");
    this.#membership = new Membership(options.workerId, this.#store, this);
    this.#loader = new RunLoader(this.#store, options.keyring);
  }

  get ready(): boolean {
    return this.#store.ready && this.#intake !== undefined && !this.#draining;
  }

  get draining(): boolean {
    return this.#draining;
  }

  get slotsInUse(): number {
    return this.#slotsInUse;
  }

  /** Resolves once Redis answers and runs are being taken. */
  async open(): Promise<void> {
    const { id } = this.#membership;
    await this.#store.open(
      id,
      (runId, reason) => this.stop(runId, reason),
      () => {},
    );
    await this.#membership.join();
    this.#intake = new Intake(this.#store, this);
  }

  /** Takes no more runs, gives those that it has `timeoutMs` to finish, and hands back the rest. */
  async drain(timeoutMs: number): Promise<void> {
    this.#draining = true;
    this.#slotsChanged();
    if (!this.#intake) return;
    this.#offerSoon();
    const jobsClosed = this.#intake.close();
    await Promise.race([this.#emptied(), sleep(timeoutMs, undefined, { ref: false })]);
    this.expelled();
    clearTimeout(this.#offerTimer);
    // If Redis is away, the lease lapses by itself.
    await Promise.race([jobsClosed.then(() => this.#membership.leave()), sleep(3000, undefined, { ref: false })]);
  }

  close(): Promise<void> {
    return this.#store.close();
  }

  offer(): [capacity: number, appetite: number] {
    const capacity = this.#draining ? this.#held.size : this.#options.concurrency;
    return [capacity, Math.min(capacity, this.#draining ? capacity : this.#appetite.runs)];
  }

  async claim(ids: string[]): Promise<void> {
    const lease = `${this.#membership.id}/${++this.#claims}`;
    this.#slotsInUse += ids.length;
    try {
      const claimed = await this.#store.run<Claimed[]>("claim", [this.#membership.id, lease, ...ids]);
      for (const each of claimed) void this.#hold(new LeasedRun(each, lease, this));
    } finally {
      this.#slotsInUse -= ids.length;
      this.#slotsChanged();
    }
  }

  changed(): Promise<void> {
    return (this.#change ??= Promise.withResolvers()).promise;
  }

  stop(id: string, reason: string): void {
    const run = this.#held.get(id);
    run?.stop.request(errorFor(reason as Reason, run.head));
  }

  expelled(): void {
    for (const run of this.#held.values()) run.abandon();
  }

  load(run: LeasedRun, [, , , , , ...stored]: Claimed): Promise<LoadedRun> {
    return this.#loader.load(run.id, run.tenant, run.head, stored);
  }

  async mark(run: LeasedRun, field: string, value: number): Promise<boolean> {
    return (await this.#mark([run.id, run.lease, field, value])) === 1;
  }

  confirmLease(): Promise<void> {
    return this.#membership.confirm();
  }

  async append(run: LeasedRun, event: RunEvent): Promise<void> {
    const reach = event.type === "log" ? event.offset + event.text.length : event.index + 1;
    await this.#append([run.id, run.lease, event.type, reach, JSON.stringify(event)]).catch((error) =>
      this.#store.failed(error),
    );
  }

  waitingChanged(waiting: boolean): void {
    this.#appetite.waiting += waiting ? 1 : -1;
    if (!waiting) return;
    this.#appetite.gotThrough();
    this.#offerSoon();
  }

  #offerSoon(): void {
    this.#offerTimer ??= setTimeout(() => {
      this.#offerTimer = undefined;
      this.#membership.beat().catch((error) => this.#store.failed(error));
    }, OFFER_AFTER_MS);
  }

  async #hold(run: LeasedRun): Promise<void> {
    this.#held.set(run.id, run);
    this.#slotsInUse++;
    const outcome = await this.#options.execute(run);
    run.waiting(false);
    this.#appetite.gotThrough();
    if (run.eventsStored) await run.eventsStored;
    if (!run.abandoned) await this.#report(run, outcome);
    // After a lapse of the lease, the same run may have been claimed again.
    if (this.#held.get(run.id) === run) this.#held.delete(run.id);
    this.#slotsInUse--;
    this.#slotsChanged();
  }

  async #report(run: LeasedRun, outcome: Outcome): Promise<void> {
    const { id, lease, head, attempts } = run;
    const queuedMs = run.queuedMs(outcome);
    const json = runJson({ id, timeoutMs: head.timeoutMs, attempts, queuedMs }, outcome);
    const output = head.name !== undefined && !outcome.error ? encodeOutput(outcome.result, outcome.stdout) : "";
    // Redis may refuse for a while, as when it is out of memory or failing over. The lease stands meanwhile.
    while (!run.abandoned) {
      try {
        if (await this.#finish([id, lease, finalStatus(outcome), json, output]))
          this.#options.finished?.(run, outcome, queuedMs);
        return;
      } catch (error) {
        this.#store.failed(error);
        await sleep(500);
      }
    }
  }

  #slotsChanged(): void {
    this.#change?.resolve();
    this.#change = undefined;
  }

  async #emptied(): Promise<void> {
    while (this.#slotsInUse > 0) await this.changed();
  }
}
