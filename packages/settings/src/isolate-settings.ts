import { availableParallelism } from "node:os";
import { integer } from "./setting-types.ts";

/** The settings of the runner processes and their isolates. */
export const isolateSettings = {
  RUNNER_PROCESSES: integer(1, 64)
    .default(() => Math.min(availableParallelism(), 4))
    .describe("Runner processes that a worker spreads its isolates over. By default one for each core, up to 4."),
  ISOLATE_MEMORY_MB: integer(16, 4096).default(128).describe("The memory of one run in an isolate."),
  RUNNER_MEMORY_MB: integer(256).default(2048).describe("The resident memory at which a runner process is ended."),
  ISOLATE_MEMORY_MAX_MB: integer(16, 4096)
    .default(512)
    .describe("The cap on `limits.memoryMb` in an isolate, or `ISOLATE_MEMORY_MB` if that is more."),
};
