import type { RunRequest } from "@fnq/client";
import type { Stop } from "@fnq/engine";
import type { CheckResult, Run } from "@fnq/protocol";
import type { BatchPlan, FinishedLine } from "../batch/plan.ts";

/** Receives a run's logs and yielded values while it is going. */
export interface LiveOutput {
  log(text: string): void;
  yielded(value: unknown): void;
}

/** What runs and checks functions: a server, or this process. A request that is refused rejects with a `UsageError`. */
export interface Backend {
  run(request: RunRequest, output: LiveOutput, stop: Stop): Promise<Run>;
  /** Yields each line's run in order. After a stop, it ends with those that had been started or queued. */
  batch(plan: BatchPlan, stop: Stop): AsyncIterable<FinishedLine>;
  check(request: RunRequest): Promise<CheckResult>;
}
