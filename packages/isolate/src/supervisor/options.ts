import type { Settings } from "@fnq/settings";

export type IsolateSettings = Pick<
  Settings,
  | "RUNNER_PROCESSES"
  | "ISOLATE_MEMORY_MB"
  | "RUNNER_MEMORY_MB"
  | "MAX_STDOUT_CHARS"
  | "MAX_RESULT_BYTES"
  | "MAX_JSON_DEPTH"
>;

/** Why a runner process ended before the worker had finished with it. */
export interface RunnerEnd {
  cause: "wedged" | "out_of_memory" | "unresponsive" | "crashed" | "killed";
  /** Its exit status and the last that it printed. */
  detail: string;
}

export interface IsolateObserver {
  runnerEnded?(end: RunnerEnd): void;
}
