// A worker's intake: the end of BullMQ that takes jobs.
//
// Left to itself, BullMQ would fetch jobs as fast as it can, and whichever worker asked first would sit on runs that
// others could start. So the intake claims only as many of a job's runs as the worker has use for, puts the rest back at
// the front, and does not fetch again until there is room. A job is complete once its runs are claimed.
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { type Job, Worker } from "bullmq";
import type { PartitionSlots } from "../consumer/slots.ts";
import type { Partition } from "../partition.ts";
import { type JobData, QUEUE_NAME } from "./jobs.ts";

/**
 * Jobs are fetched one at a time while the queue keeps running dry, since a fetch that finds nothing
 * delays the run in hand. While it does not, more are fetched together, so that a distant Redis keeps up.
 */
const MOST_JOBS_AT_ONCE = 32;
/** How long a worker that has enough to do leaves the next job to the others. */
const BUSY_PAUSE_MS = 5;
/** How long a worker's only run may keep it from the next job. Most end sooner. */
const LONE_RUN_MS = 2;

/** Takes one partition's jobs, at the pace at which a worker can use their runs. */
export class Intake {
  readonly #partition: Partition;
  readonly #slots: PartitionSlots;
  readonly #claim: (ids: string[]) => Promise<void>;
  readonly #worker: Worker<JobData>;
  #jobsInARow = 0;

  constructor(partition: Partition, slots: PartitionSlots, claim: (ids: string[]) => Promise<void>) {
    this.#partition = partition;
    this.#slots = slots;
    this.#claim = claim;
    this.#worker = new Worker<JobData>(QUEUE_NAME, (job) => this.#take(job), {
      connection: partition.redis,
      prefix: partition.keys.tag,
      skipVersionCheck: true,
      runRetryDelay: 200,
      // A wait that Redis forgot, or a wake-up that a dying worker took with it, costs at most this many seconds.
      drainDelay: 1,
      lockDuration: 10_000,
      stalledInterval: 5000,
    })
      .on("error", (error) => partition.failed(error))
      .on("drained", () => this.#fetchAtOnce(0));
  }

  close(): Promise<void> {
    return this.#worker.close();
  }

  /** BullMQ fetches another job when this returns, so it returns only when there is room for one. */
  async #take({ data: { ids } }: Job<JobData>): Promise<void> {
    const { wanted, all } = this.#slots;
    if (ids.length > wanted) this.#partition.jobs.add(ids.slice(wanted), { first: true });
    this.#fetchAtOnce(ids.length < wanted ? this.#jobsInARow + 1 : 0);
    if (wanted > 0) await this.#claim(ids.slice(0, wanted));

    await this.#giveWay();
    while (!all.draining && all.inUse >= all.concurrency) await all.changed();
  }

  /** Completing a job and fetching the next takes CPU from the runs that were just claimed, so they go first. */
  async #giveWay(): Promise<void> {
    const { isBusy, all } = this.#slots;
    if (isBusy) return sleep(BUSY_PAUSE_MS);
    if (all.inUse === 1) {
      const { promise, resolve } = Promise.withResolvers<void>();
      const timer = setTimeout(resolve, LONE_RUN_MS);
      void all.changed().then(resolve);
      await promise;
      clearTimeout(timer);
    } else await nextTurn();
    // What the runs have to send leaves at the end of this turn.
    await nextTurn();
  }

  #fetchAtOnce(jobsInARow: number): void {
    this.#jobsInARow = jobsInARow;
    this.#worker.concurrency = Math.min(Math.max(jobsInARow, 1), MOST_JOBS_AT_ONCE);
  }
}
