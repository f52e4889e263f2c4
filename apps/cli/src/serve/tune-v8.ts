import { getHeapStatistics, setFlagsFromString } from "node:v8";
import { MiB } from "@fnq/protocol";

const FLAGS = [
  // V8 collects the whole heap after every few megabytes of buffers, however short their lives. With
  // large inputs that is most of the process's work. This has it count buffers with the heap instead.
  "--external-memory-accounted-in-global-limit",
  // Most of a run's path is called once for it, and by default is optimised only after tens of thousands of runs.
  "--invocation-count-for-maglev=100",
  "--invocation-count-for-turbofan=500",
];

const GROWTH = { mostPercent: 300, leastPercent: 20, bytes: 300 * MiB };

/**
 * After a collection, V8 lets the heap grow by a percentage before the next. A small heap needs a large percentage, or
 * it is collected all the time. The same percentage would let a large heap fill the pod with garbage, so it follows the
 * heap's size.
 */
function setGrowth(): void {
  const { used_heap_size, external_memory } = getHeapStatistics();
  const percent = Math.round((100 * GROWTH.bytes) / (used_heap_size + external_memory));
  setFlagsFromString(`--heap-growing-percent=${Math.max(Math.min(percent, GROWTH.mostPercent), GROWTH.leastPercent)}`);
}

/** The flags were measured on V8 13, and another version may not have them. */
export function tuneV8(): void {
  if (!process.versions.v8.startsWith("13.")) return;
  for (const flag of FLAGS) setFlagsFromString(flag);
  setGrowth();
  setInterval(setGrowth, 100).unref();
}
