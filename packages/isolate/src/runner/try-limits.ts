import type { CompiledRun } from "@fnq/engine";

/** Logs are held back until a try has succeeded, so it must be short. A longer run gains little from one anyway. */
const LONGEST_MS = 250;
/** The part of that time in which further items of a slice may start. */
const STARTING_PART = 0.1;

export function tryLimits({ timeoutMs, items }: CompiledRun): { longestMs: number; startingMs: number } {
  const longestMs = Math.min(LONGEST_MS, timeoutMs / 4);
  return { longestMs, startingMs: items ? longestMs * STARTING_PART : 0 };
}
