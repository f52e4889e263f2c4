import { setFlagsFromString } from "node:v8";

/**
 * V8 13 collects the whole heap after every few megabytes of buffers, however short their lives. With
 * large inputs that is most of the process's work. These have it count buffers with the heap instead.
 */
export function tuneGarbageCollector(): void {
  if (!process.versions.v8.startsWith("13.")) return;
  setFlagsFromString("--external-memory-accounted-in-global-limit");
  setFlagsFromString("--heap-growing-percent=300");
}
