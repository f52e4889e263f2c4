import { type Limits, MiB } from "@fnq/protocol";
import type { Settings } from "@fnq/settings";
import type { MemoryLimit, RunnerConfig } from "../channel/messages.ts";
import { MAX_JSON_BYTES } from "../channel/runner-encoding.ts";

export type IsolateSettings = Pick<
  Settings,
  | "RUNNER_PROCESSES"
  | "ISOLATE_MEMORY_MB"
  | "ISOLATE_MEMORY_MAX_MB"
  | "RUNNER_MEMORY_MB"
  | "CONFINE_RUNNERS"
  | "REUSE_CONTEXTS"
  | "MAX_STDOUT_CHARS"
  | "MAX_RESULT_BYTES"
  | "MAX_JSON_DEPTH"
>;

/** Why a runner process ended before the worker had finished with it. */
export interface RunnerEnd {
  cause: "wedged" | "out_of_memory" | "unresponsive" | "misbehaved" | "unconfined" | "crashed" | "killed";
  /** Its exit status and the first that it printed. */
  detail: string;
}

/** Sums over a worker's runners. */
export interface RunnerFigures {
  residentBytes: number;
  /** The large inputs of runs that have been sent to a runner and have not started. */
  queuedInputBytes: number;
  waitingTurns: number;
  waitingSlowCalls: number;
}

export interface IsolateObserver {
  runnerEnded?(end: RunnerEnd): void;
  /** Called once, when a worker starts runners that will not be confined. */
  runnersUnconfined?(reason: string): void;
  runnersMeasured?(figures: RunnerFigures): void;
  /** A run was ended because its tenant took more than its share of memory. */
  runShed?(): void;
  /** A run went back to the queue for lack of memory. */
  runDeclined?(): void;
}

const largestIsolateMb = (settings: IsolateSettings): number =>
  Math.max(settings.ISOLATE_MEMORY_MB, settings.ISOLATE_MEMORY_MAX_MB);

/** The API has checked `limits.memoryMb`, but perhaps for the other engine, or with other settings. */
export function memoryLimitOf(limits: Limits | undefined, settings: IsolateSettings): MemoryLimit {
  if (limits?.memoryMb === undefined) return { mb: settings.ISOLATE_MEMORY_MB, setting: "ISOLATE_MEMORY_MB" };
  const most = largestIsolateMb(settings);
  return limits.memoryMb > most
    ? { mb: most, setting: "ISOLATE_MEMORY_MAX_MB" }
    : { mb: limits.memoryMb, setting: "limits.memoryMb" };
}

/** `budgetBytes` is for all runners together. Each gets an even part, or more if the largest isolate needs it. */
export function runnerConfig(settings: IsolateSettings, budgetBytes: number): RunnerConfig {
  const part = Math.max(Math.floor(budgetBytes / settings.RUNNER_PROCESSES), 2 * largestIsolateMb(settings) * MiB);
  // A guest counts characters, which can take three bytes each.
  const progress = MAX_JSON_BYTES + 3 * settings.MAX_STDOUT_CHARS;
  const done = progress + 3 * settings.MAX_RESULT_BYTES;
  return {
    memoryBytes: Math.min(settings.RUNNER_MEMORY_MB * MiB, part, budgetBytes),
    maxMessageBytes: { progress, done, request: Math.max(done, settings.ISOLATE_MEMORY_MB * MiB) },
    reuseContexts: settings.REUSE_CONTEXTS,
    limits: {
      stdoutChars: settings.MAX_STDOUT_CHARS,
      resultBytes: settings.MAX_RESULT_BYTES,
      jsonDepth: settings.MAX_JSON_DEPTH,
    },
  };
}
