// What the API answers. These types refer to no library, so they can be published on their own.
export type { CheckResult } from "./check.ts";
export type { RefusalCode } from "./refusal.ts";
export type { ErrorCode, Run, RunError, RunStatus, Timings } from "./run.ts";
