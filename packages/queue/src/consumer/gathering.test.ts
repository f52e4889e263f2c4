import { expect, onTestFinished, test, vi } from "vitest";
import { Gathering } from "./gathering.ts";

test("outcomes are held together until the first of them is due, and one that did not wait is not held", async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const [gathering, start, releasedAt] = [new Gathering(), performance.now(), []];
  const hold = (waitedMs) => gathering.hold(waitedMs).then(() => releasedAt.push(performance.now() - start));

  expect(gathering.hold(5)).toBeUndefined();
  void hold(60_000);
  void hold(100);
  await vi.advanceTimersByTimeAsync(40);
  void hold(100);
  await vi.advanceTimersByTimeAsync(20);
  void hold(60_000);
  await vi.runAllTimersAsync();
  expect(releasedAt).toEqual([50, 50, 50, 160]);
});
