import { setFlagsFromString } from "node:v8";

const FLAGS = [
  // V8 collects the whole heap after every few megabytes of buffers, however short their lives. With
  // large inputs that is most of the process's work. These have it count buffers with the heap instead.
  "--external-memory-accounted-in-global-limit",
  "--heap-growing-percent=300",
  // Most of a run's path is called once for it, and by default is optimised only after tens of thousands of runs.
  "--invocation-count-for-maglev=100",
  "--invocation-count-for-turbofan=500",
];

/** The flags were measured on V8 13, and another version may not have them. */
export function tuneV8(): void {
  if (process.versions.v8.startsWith("13.")) for (const flag of FLAGS) setFlagsFromString(flag);
}
