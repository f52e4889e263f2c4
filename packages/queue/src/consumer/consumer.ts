import { EventEmitter, once } from "node:events";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { finalStatus, type Outcome, type RunEvent, runJson, type Task } from "@fnq/protocol";
import { type Job, Worker } from "bullmq";
import { batcher } from "../batcher.ts";
import type { Keyring } from "../keyring.ts";
import { errorFor, type Reason } from "../record.ts";
import { type JobData, QUEUE_NAME, Store, type StoreOptions } from "../store.ts";
import { Appetite } from "./appetite.ts";
import { type Claimed, HeldRun, type Holder } from "./held-run.ts";
import { type Member, Membership } from "./membership.ts";
import { encodeOutput, TaskLoader } from "./task-loader.ts";

/**
 * Jobs are fetched one at a time while the queue keeps running dry, since a fetch that finds nothing
 * delays the run in hand. While it does not, more are fetched together, so that a distant Redis keeps up.
 */
const MOST_JOBS_AT_ONCE = 32;
/** How long a worker that has enough to do leaves the next job to the others. */
const SATED_PAUSE_MS = 5;
/** How long a worker's only run may keep it from the next job. Most end sooner. */
const LONE_RUN_MS = 2;
/** Runs that start to wait make room for more, which Redis hears of together. */
const OFFER_AFTER_MS = 15;

export interface ConsumerOptions extends StoreOptions {
  /** Unique to this process. */
  workerId: string;
  concurrency: number;
  keyring: Keyring;
  /** Must not reject. */
  execute(run: HeldRun): Promise<Outcome>;
  /** The outcome is now the run's final state. */
  finished?(run: HeldRun, outcome: Outcome, queuedMs: number): void;
}

/**
 * A worker's side of the queue. BullMQ hands it the ids of runs. Once it has claimed them the job is
 * done, and the runs are held by the worker's own lease, which any process can see to have lapsed.
 */
export class Consumer implements Holder, Member {
  readonly #options: ConsumerOptions;
  readonly #store: Store;
  readonly #membership: Membership;
  readonly #loader: TaskLoader;
  readonly #appetite = new Appetite();
  readonly #held = new Map<string, HeldRun>();
  readonly #changes = new EventEmitter();
  readonly #mark = batcher((args) => this.#store.run<number[]>("mark", args));
  readonly #append = batcher((args) => this.#store.run<never[]>("append-events", args));
  readonly #finish = batcher((args) =>
    this.#store.run<number[]>("finish", [this.#membership.id, ...this.offer(), ...args]),
  );
  #jobs: Worker<JobData> | undefined;
  /** Runs held, and runs being claimed. */
  #slotsInUse = 0;
  #claims = 0;
  #jobsInARow = 0;
  #draining = false;
  #offerTimer: NodeJS.Timeout | undefined;

  constructor(options: ConsumerOptions) {
    this.#options = options;
    this.#store = new Store(options, "wait");
    this.#membership = new Membership(options.workerId, this.#store, this);
    this.#loader = new TaskLoader(this.#store, options.keyring);
  }

  get ready(): boolean {
    return this.#store.ready && this.#jobs !== undefined && !this.#draining;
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
    this.#jobs = new Worker<JobData>(QUEUE_NAME, (job) => this.#take(job), {
      connection: this.#store.redis,
      prefix: this.#store.prefix,
      skipVersionCheck: true,
      runRetryDelay: 200,
      // A wait that Redis forgot, or a wake-up that a dying worker took with it, costs at most this many seconds.
      drainDelay: 1,
      lockDuration: 10_000,
      stalledInterval: 5000,
    })
      .on("error", (error) => this.#store.failed(error))
      .on("drained", () => this.#fetchAtOnce(0));
  }

  /** Takes no more runs, gives those that it has `timeoutMs` to finish, and hands back the rest. */
  async drain(timeoutMs: number): Promise<void> {
    this.#draining = true;
    this.#changes.emit("change");
    if (!this.#jobs) return;
    this.#offerSoon();
    const jobsClosed = this.#jobs.close();
    await this.#until(() => this.#slotsInUse === 0, AbortSignal.timeout(timeoutMs)).catch(() => {});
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

  stop(id: string, reason: string): void {
    const run = this.#held.get(id);
    run?.stop.request(errorFor(reason as Reason, run.head));
  }

  expelled(): void {
    for (const run of this.#held.values()) run.abandon();
  }

  load(run: HeldRun, [, , , , , ...stored]: Claimed): Promise<Task> {
    return this.#loader.load(run.id, run.tenant, run.head, stored);
  }

  async mark(run: HeldRun, field: string, value: number): Promise<boolean> {
    return (await this.#mark([run.id, run.lease, field, value])) === 1;
  }

  confirmLease(): Promise<void> {
    return this.#membership.confirm();
  }

  async append(run: HeldRun, event: RunEvent): Promise<void> {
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

  /** BullMQ fetches another job when this returns, so it returns only when there is room for one. */
  async #take({ data: { ids } }: Job<JobData>): Promise<void> {
    const [capacity, appetite] = this.offer();
    const wanted = this.#draining
      ? 0
      : Math.max(appetite - this.#slotsInUse, Math.min(capacity - this.#slotsInUse, 1), 0);
    if (ids.length > wanted) this.#store.offer(ids.slice(wanted), { first: true });
    this.#fetchAtOnce(ids.length < wanted ? this.#jobsInARow + 1 : 0);
    if (wanted > 0) await this.#claim(ids.slice(0, wanted));

    await this.#beforeNextJob();
    await this.#until(() => this.#draining || this.#slotsInUse < this.#options.concurrency);
  }

  /** Completing a job and fetching the next takes CPU from the runs that were just claimed, so they go first. */
  #beforeNextJob(): Promise<unknown> {
    if (this.#slotsInUse > this.offer()[1]) return sleep(SATED_PAUSE_MS);
    // They leave for their runner at the end of this turn.
    if (this.#slotsInUse !== 1) return nextTurn().then(() => nextTurn());
    return new Promise((resolve) => {
      const goOn = (): void => {
        clearTimeout(timer);
        this.#changes.off("change", goOn);
        setImmediate(resolve, undefined);
      };
      const timer = setTimeout(goOn, LONE_RUN_MS);
      this.#changes.on("change", goOn);
    });
  }

  #fetchAtOnce(jobsInARow: number): void {
    this.#jobsInARow = jobsInARow;
    if (this.#jobs) this.#jobs.concurrency = Math.min(Math.max(jobsInARow, 1), MOST_JOBS_AT_ONCE);
  }

  async #claim(ids: string[]): Promise<void> {
    const lease = `${this.#membership.id}/${++this.#claims}`;
    this.#slotsInUse += ids.length;
    try {
      const claimed = await this.#store.run<Claimed[]>("claim", [this.#membership.id, lease, ...ids]);
      for (const each of claimed) void this.#hold(new HeldRun(each, lease, this));
    } finally {
      this.#slotsInUse -= ids.length;
      this.#changes.emit("change");
    }
  }

  async #hold(run: HeldRun): Promise<void> {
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
    this.#changes.emit("change");
  }

  async #report(run: HeldRun, outcome: Outcome): Promise<void> {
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

  async #until(condition: () => boolean, signal?: AbortSignal): Promise<void> {
    while (!condition()) await once(this.#changes, "change", { signal });
  }
}
