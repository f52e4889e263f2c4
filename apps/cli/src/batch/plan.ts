import type { BatchRequest, ExpiredRun, Run, RunRequest } from "@fnq/client";

export type Item = BatchRequest["items"][number];

/** A line of the items' file that has been found valid. It is kept as bytes, which take far less room than its value. */
export interface ItemLine {
  /** Counts from 1, blank lines included. */
  number: number;
  bytes: Uint8Array;
}

export interface BatchProgress {
  finished: number;
  /** Of the finished ones. */
  failed: number;
}

/** What `fnq batch` asks of a backend. */
export interface BatchPlan {
  request: RunRequest;
  lines: ItemLine[];
  itemOf(line: ItemLine): Item;
  /** Names a line in a message, as `items.jsonl:7`. */
  nameOf(line: ItemLine): string;
  concurrency: number | undefined;
  /** The most lines to send to a server in one batch. */
  batchSize: number;
  /** Runs finish in any order, so this is ahead of the lines that the backend has yielded. */
  onProgress(progress: BatchProgress): void;
}

export interface FinishedLine {
  line: ItemLine;
  run: Run | ExpiredRun;
}
