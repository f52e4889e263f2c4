// BullMQ delivers runs to workers. A job holds only the ids of runs that got their slots together: their records are
// the truth, so a job that is lost or doubled does no harm. This is the end that adds jobs, and intake.ts takes them.
import { Queue } from "bullmq";
import { VERSION } from "../record.ts";
import type { Client } from "../redis/connector.ts";

export const QUEUE_NAME = "runs";
const IDS_PER_JOB = 128;

export interface JobData {
  v: string;
  ids: string[];
}

/** Adds one partition's jobs. */
export class Jobs {
  readonly #queue: Queue<JobData>;
  readonly #failed: (error: unknown) => void;

  constructor(connection: Client, prefix: string, failed: (error: unknown) => void) {
    this.#failed = failed;
    this.#queue = new Queue<JobData>(QUEUE_NAME, {
      connection,
      prefix,
      skipVersionCheck: true,
      defaultJobOptions: { removeOnComplete: true, removeOnFail: true },
      // Nothing reads BullMQ's own events.
      streams: { events: { maxLen: 10 } },
    }).on("error", () => {});
  }

  /** If this fails, a later sweep dispatches the runs again. */
  add(ids: string[], { first = false } = {}): void {
    for (let start = 0; start < ids.length; start += IDS_PER_JOB) {
      const data = { v: VERSION, ids: ids.slice(start, start + IDS_PER_JOB) };
      this.#queue.add("runs", data, first ? { lifo: true } : undefined).catch(this.#failed);
    }
  }
}
