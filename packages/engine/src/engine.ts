import type { JsonText } from "@fnq/json";
import type { Limits, Profile, RunError, Warning } from "@fnq/protocol";
import type { Stop } from "./stop.ts";

/** What an engine's caller does for one run. */
export interface RunHost {
  readonly stop: Stop;
  /** Whether the run is waiting for something other than this machine's CPU. */
  waiting?(waiting: boolean): void;
  log(text: string): void;
  /** Serves a guest's request for something outside its engine. */
  request(operation: string, args: unknown[]): Promise<unknown>;
  /** The process that held the run is gone. Resolves to whether the run may start again from nothing. */
  mayRepeat(): Promise<boolean>;
}

/** A compiled run, ready for an engine. */
export interface CompiledRun {
  tenant: string;
  profile: Profile;
  source: string;
  /** A form of the source that may be tried in a reused context first. */
  reusableSource?: string;
  /** JSON text of the program's bindings. */
  bindings: string;
  /** JSON text of the variables. */
  env: string;
  inputs: JsonText[];
  /** Makes it a slice: one run for each of these, with it as a last layer of inputs. */
  items?: string[];
  timeoutMs: number;
  limits?: Limits;
  /** When its TTL ends, as `Date.now()` counts. Absent for a run that has no queue to go back to. */
  startBy?: number;
}

/**
 * A run that was not started, and goes back to the queue, where it keeps its TTL and can go to another worker.
 * An engine declines a run for whose tenant it has no memory or sandbox to spare, and one that is past `startBy`.
 * None of the author's code has run by then.
 */
export interface Declined {
  declined: "memory" | "sandbox" | "ttl";
}

/** How a run ended in an engine. `stack` and `offset` are in the compiled program's terms. */
export interface EngineResult {
  result?: string;
  error?: RunError & { offset?: number };
  /** What was logged last, and not given to the host. */
  log?: string;
  warnings?: Warning[];
  /** Whether the run's isolate had served one before. */
  warm?: boolean;
  /** It needed no context of its own. */
  reused?: boolean;
  /** It succeeded with no wait and no request, so it could have been in a slice. */
  onlyComputed?: boolean;
  /** For a slice: its first items, with null for one that did not succeed. The others are as if they had never run. */
  items?: (ItemResult | null)[];
  runMs: number;
  cpuMs: number;
}

export type ItemResult = Pick<EngineResult, "result" | "log" | "runMs" | "cpuMs">;

/** An outcome of up to this size is stored and published together with others. As in the queue's lua/lib/ending.lua. */
export const SMALL_OUTCOME_BYTES = 16_384;

/** The result of a run that ends with no time measured. */
export const ended = (error: RunError): EngineResult => ({ error, runMs: 0, cpuMs: 0 });

export function timeoutError(timeoutMs: number): RunError {
  return { code: "timeout", message: `The function did not finish within its timeout of ${timeoutMs} ms.` };
}

export function workerLostError(): RunError {
  return {
    code: "worker_lost",
    message:
      "The process running the function was lost after the function had called out, so it was not repeated. " +
      "Set retrySafe if repeating it is harmless.",
  };
}

export function memoryLimitError(limitMb: number, setting: string): RunError {
  return { code: "memory_limit", message: `The function used more than its ${limitMb} MB of memory (${setting}).` };
}

export function cpuLimitError(limitMs: number): RunError {
  return { code: "cpu_limit", message: `The function used more than its ${limitMs} ms of CPU time (limits.cpuMs).` };
}

export function resultTooLargeMessage(limitBytes: number): string {
  return `The result is larger than ${limitBytes} bytes as JSON (MAX_RESULT_BYTES).`;
}
