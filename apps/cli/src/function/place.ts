import type { RunRequest } from "@fnq/client";
import type { Stop } from "@fnq/engine";
import { spawnRunner } from "@fnq/isolate/spawn-runner";
import type { CheckResult, Run } from "@fnq/protocol";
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

/** `needsRunner` starts a runner process now, so that it gets ready while this one loads the rest. */
export async function placeFor({ url, apiKey }: FunctionOptions, { needsRunner = false } = {}): Promise<Place> {
  if (url !== undefined) return new (await import("./server.ts")).Server(url, apiKey);
  const runner = needsRunner ? spawnRunner() : undefined;
  return new (await import("./this-process.ts")).ThisProcess(runner);
}
