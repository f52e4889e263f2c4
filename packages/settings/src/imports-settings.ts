import { LONGEST_TIMER_MS } from "@fnq/protocol";
import { z } from "zod";
import { integer, MINUTE_MS } from "./setting-types.ts";

/** The settings of imports in an isolate. The registry, the cache and an install's time and size are the sandbox's. */
export const importsSettings = {
  IMPORTS_ENGINE: z
    .enum(["sandbox", "isolate"])
    .default("sandbox")
    .describe(
      "Where workflow code with imports runs when its request has no `engine`: `sandbox` or `isolate`. Give the API and the workers the same value.",
    ),
  BUNDLE_CONCURRENCY: integer(2, 64)
    .default(4)
    .describe("How many tenants a worker installs and bundles packages for at once. Each has one bundle at a time."),
  BUNDLE_MEMORY_MB: integer(128, 4096)
    .default(768)
    .describe("The memory of the process that installs packages for an isolate, and of the one that bundles them."),
  BUNDLE_TIMEOUT_MS: integer(1, LONGEST_TIMER_MS)
    .default(2 * MINUTE_MS)
    .describe("The longest that bundling installed packages may take."),
  BUNDLE_SIZE_MB: integer(1, 64).default(16).describe("The most code that one function's imports may bring in."),
};
