import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { type Job, Worker } from "bullmq";
import { type JobData, QUEUE_NAME, type Store } from "../store.ts";

/**
 * Jobs are fetched one at a time while the queue keeps running dry, since a fetch that finds nothing
 * delays the run in hand. While it does not, more are fetched together, so that a distant Redis keeps up.
 */
const MOST_JOBS_AT_ONCE = 32;
/** How long a worker that has enough to do leaves the next job to the others. */
const SATED_PAUSE_MS = 5;
/** How long a worker's only run may keep it from the next job. Most end sooner. */
const LONE_RUN_MS = 2;

/** A worker's slots, as its intake sees them. */
export interface Slots {
  readonly slotsInUse: number;
  readonly draining: boolean;
  offer(): [capacity: number, appetite: number];
  claim(ids: string[]): Promise<void>;
  /** Resolves when a slot has next been freed, or draining has begun. */
  changed(): Promise<void>;
}

/** Takes jobs from BullMQ, at the pace at which a worker can use their runs. */
export class Intake {
  readonly #store: Store;
  readonly #slots: Slots;
  readonly #jobs: Worker<JobData>;
  #jobsInARow = 0;

  constructor(store: Store, slots: Slots) {
    this.#store = store;
    this.#slots = slots;
    this.#jobs = new Worker<JobData>(QUEUE_NAME, (job) => this.#take(job), {
      connection: store.redis,
      prefix: store.prefix,
      skipVersionCheck: true,
      runRetryDelay: 200,
      // A wait that Redis forgot, or a wake-up that a dying worker took with it, costs at most this many seconds.
      drainDelay: 1,
      lockDuration: 10_000,
      stalledInterval: 5000,
    })
      .on("error", (error) => store.failed(error))
      .on("drained", () => this.#fetchAtOnce(0));
  }

  close(): Promise<void> {
    return this.#jobs.close();
  }

  /** BullMQ fetches another job when this returns, so it returns only when there is room for one. */
  async #take({ data: { ids } }: Job<JobData>): Promise<void> {
    const slots = this.#slots;
    const [capacity, appetite] = slots.offer();
    const wanted = slots.draining
      ? 0
      : Math.max(appetite - slots.slotsInUse, Math.min(capacity - slots.slotsInUse, 1), 0);
    if (ids.length > wanted) this.#store.offer(ids.slice(wanted), { first: true });
    this.#fetchAtOnce(ids.length < wanted ? this.#jobsInARow + 1 : 0);
    if (wanted > 0) await slots.claim(ids.slice(0, wanted));

    await this.#giveWay();
    while (!slots.draining && slots.slotsInUse >= capacity) await slots.changed();
  }

  /** Completing a job and fetching the next takes CPU from the runs that were just claimed, so they go first. */
  async #giveWay(): Promise<void> {
    const slots = this.#slots;
    if (slots.slotsInUse > slots.offer()[1]) return sleep(SATED_PAUSE_MS);
    if (slots.slotsInUse === 1) {
      const { promise, resolve } = Promise.withResolvers<void>();
      const timer = setTimeout(resolve, LONE_RUN_MS);
      void slots.changed().then(resolve);
      await promise;
      clearTimeout(timer);
    } else await nextTurn();
    // What the runs have to send leaves at the end of this turn.
    await nextTurn();
  }

  #fetchAtOnce(jobsInARow: number): void {
    this.#jobsInARow = jobsInARow;
    this.#jobs.concurrency = Math.min(Math.max(jobsInARow, 1), MOST_JOBS_AT_ONCE);
  }
}
