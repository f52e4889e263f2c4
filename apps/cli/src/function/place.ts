import type { RunRequest } from "@fnq/client";
import type { CheckResult, Run, Stop } from "@fnq/protocol/plain";
import type { FunctionOptions } from "./options.ts";

/** Gets what a run shows while it is going. */
export interface Watcher {
  log(text: string): void;
  yielded(value: unknown): void;
}

/** Where functions are run and checked. A request that is not accepted rejects with a `UsageError`. */
export interface Place {
  run(request: RunRequest, watcher: Watcher, stop: Stop): Promise<Run>;
  check(request: RunRequest): Promise<CheckResult>;
}

export async function placeFor({ url, apiKey }: FunctionOptions): Promise<Place> {
  return url === undefined
    ? (await import("./this-process.ts")).thisProcess
    : new (await import("./server.ts")).Server(url, apiKey);
}
