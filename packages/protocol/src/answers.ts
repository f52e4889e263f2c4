// What the API answers. These types refer to no library, so they can be published on their own.
export type { CheckResult } from "./check.ts";
export type { RefusalCode } from "./refusal.ts";
export type { ErrorCause, ErrorCode, Run, RunError, RunStatus, Timings } from "./run.ts";
export type * from "./history.ts";
export type { Limits } from "./limits.ts";
export type { Warning } from "./warning.ts";
export type { Language } from "./profiles.ts";
export type * from "./calls.ts";
