import type { Run } from "@fnq/protocol/answers";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { finishedInOrder } from "./finished-runs.ts";

test("whenever its runs end, a batch is read in order, and each outcome is fetched once and in time", async () => {
  const endTimes = fc.array(fc.nat(30), { maxLength: 500, size: "max" });
  const readsEachOnce = async (ends: number[]): Promise<void> => {
    let now = 0;
    let longestUnread = 0;
    const fetched = ends.map(() => 0);
    const fetchRun = (index: number): Run => {
      const hasEnded = (ends[index] ?? 0) <= now;
      if (hasEnded) longestUnread = Math.max(longestUnread, now - (ends[index] ?? 0));
      if (hasEnded) fetched[index] = (fetched[index] ?? 0) + 1;
      return { id: String(index), status: hasEnded ? "succeeded" : "running" } as Run;
    };
    const runs = finishedInOrder(Array.from({ length: ends.length }), {
      page: async (offset, limit) => Array.from({ length: limit }, (_, index) => fetchRun(offset + index)),
      async hold(id) {
        now++;
        return fetchRun(Number(id));
      },
      holdMs: 0,
    });
    expect(await Array.fromAsync(runs)).toEqual(ends.map((_, index) => ({ id: String(index), status: "succeeded" })));
    expect(fetched).toEqual(ends.map(() => 1));
    expect(longestUnread).toBeLessThanOrEqual(1);
  };
  await fc.assert(fc.asyncProperty(endTimes, readsEachOnce), { seed: 5, numRuns: 30 });
});
