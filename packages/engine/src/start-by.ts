import { LONGEST_TIMER_MS } from "@fnq/protocol";
import type { Declined } from "./engine.ts";

/** Ends a run's wait when it reaches its `startBy`. There is no timer if it has none, or one too far off for a timer. */
export function declineAt(startBy: number | undefined, end: (declined: Declined) => void): NodeJS.Timeout | undefined {
  const leftMs = (startBy ?? Infinity) - Date.now();
  return leftMs < LONGEST_TIMER_MS ? setTimeout(() => end({ declined: "ttl" }), leftMs) : undefined;
}
