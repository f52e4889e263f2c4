export type * from "@fnq/protocol/answers";
export {
  type CallOptions,
  Fnq,
  type FnqOptions,
  type RunOptions,
  type StreamEvent,
  type SubmitOptions,
  type SubmittedBatch,
  type WaitOptions,
} from "./client.ts";
export { ConnectionError, FnqError, RefusedError, RunFailedError } from "./errors.ts";
export { matchesFilter } from "./queries.ts";
export type * from "./queries.ts";
export type * from "./requests.ts";
export type { Tool, ToolContext } from "./tool-runner.ts";
