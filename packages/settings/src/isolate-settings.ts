import { availableParallelism } from "node:os";
import { flag, integer } from "./setting-types.ts";

/** The settings of the runner processes and their isolates. */
export const isolateSettings = {
  RUNNER_PROCESSES: integer(1, 64)
    .default(() => Math.min(availableParallelism(), 4))
    .describe("Runner processes that a worker spreads its isolates over. By default one for each core, up to 4."),
  ISOLATE_MEMORY_MB: integer(16, 4096).default(128).describe("The memory of one run in an isolate."),
  RUNNER_MEMORY_MB: integer(256)
    .default(2048)
    .describe(
      "The memory that a runner process keeps within, by holding back and then ending the runs of the tenant that takes most. At twice this, the process is ended.",
    ),
  ISOLATE_MEMORY_MAX_MB: integer(16, 4096)
    .default(512)
    .describe("The cap on `limits.memoryMb` in an isolate, or `ISOLATE_MEMORY_MB` if that is more."),
  CONFINE_RUNNERS: flag
    .default(true)
    .describe(
      "On Linux, whether runner processes give up files, sockets and other processes before they take a run. A worker whose runners cannot do so does not start.",
    ),
  REUSE_CONTEXTS: flag
    .default(true)
    .describe(
      "Whether workflow and tool code that only computes may run in a frozen context that its tenant has used before.",
    ),
};
