export type * from "@fnq/protocol/answers";
export { type CallOptions, Fnq, type FnqOptions, type StreamEvent, type SubmitOptions } from "./client.ts";
export { ConnectionError, FnqError, RefusedError, RunFailedError } from "./errors.ts";
export type * from "./requests.ts";
