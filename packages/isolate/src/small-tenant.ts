import type { Budget } from "@fnq/budget";

/**
 * Whether a run may start although its budget has no room. Runs grow after they start, so a budget of memory can be full,
 * or overrun for the moment that it takes to end the largest. A tenant that holds almost nothing need not wait for that.
 */
export function isSmallBesideLargest(memory: Budget, tenant: string, bytes: number): boolean {
  if (memory.heldBy(tenant) + bytes > memory.limit / 128) return false;
  return memory.heldBy(memory.largestTenant() ?? "") > memory.limit / 16;
}
