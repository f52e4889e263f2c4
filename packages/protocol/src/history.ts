import type { Run, RunError } from "./run.ts";

/** A finished run without its result, its logs and the bulk of its error. */
export interface RunSummary extends Omit<Run, "result" | "stdout" | "yielded" | "calls" | "pendingCalls" | "error"> {
  error?: Omit<RunError, "stack" | "cause" | "data">;
}

/** Summaries, newest first. `next` is the following page's `before`, and is absent on the last. */
export interface RunListing {
  runs: RunSummary[];
  next?: string;
}

/** Finished runs from a cursor on. `next` is the following page's `after`. */
export interface FeedPage {
  runs: RunSummary[];
  next: string;
  /** Some runs were dropped before they were read. */
  gap: boolean;
}

/** What one tenant's runs came to on one UTC day. */
export interface Usage {
  /** Absent for the runs that gave none. */
  tenant?: string;
  /** As `2027-01-31`. */
  day: string;
  runs: number;
  failed: number;
  runMs: number;
  cpuMs: number;
}

/** How far a batch has got. */
export interface Batch {
  id: string;
  total: number;
  queued: number;
  running: number;
  succeeded: number;
  failed: number;
  cancelled: number;
  finished: boolean;
}

/** Takes the place, in a page of a batch's runs, of one that is no longer kept. */
export interface ExpiredRun {
  id: string;
  expired: true;
}
