export type * from "@fnq/protocol/answers";
export {
  type CallOptions,
  Fnq,
  type FnqOptions,
  type StreamEvent,
  type SubmitOptions,
  type SubmittedBatch,
} from "./client.ts";
export { ConnectionError, FnqError, RefusedError, RunFailedError } from "./errors.ts";
export { matchesFilter } from "./queries.ts";
export type * from "./queries.ts";
export type * from "./requests.ts";
