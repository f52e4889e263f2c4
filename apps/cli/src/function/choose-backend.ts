import { spawnRunner } from "@fnq/isolate/spawn-runner";
import type { Backend } from "./backend.ts";
import type { FunctionOptions } from "./options.ts";

/**
 * Loads only the backend that the options ask for, as loading is most of a short command's time.
 * `needsRunner` starts a runner process first, so that it gets ready while this process loads the rest.
 */
export async function chooseBackend({ url, apiKey }: FunctionOptions, { needsRunner = false } = {}): Promise<Backend> {
  if (url !== undefined) return new (await import("./server.ts")).Server(url, apiKey);
  const runner = needsRunner ? spawnRunner() : undefined;
  return new (await import("./this-process.ts")).ThisProcess(runner);
}
