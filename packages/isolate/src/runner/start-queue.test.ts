import { expect, test } from "vitest";
import { StartQueue } from "./start-queue.ts";

test("tenants take turns, and nothing starts without room", () => {
  let hasRoom = false;
  const started: { tenant: string; start(): void }[] = [];
  const queue = new StartQueue(() => hasRoom);
  for (const tenant of "aaaabc") {
    const run = { tenant, start: () => void started.push(run) };
    queue.add(run);
  }
  expect(queue.waiting).toBe(6);

  hasRoom = true;
  queue.startNext();
  expect(started).toHaveLength(2);
  for (const run of started) queue.makeWay(run);
  expect(started.map(({ tenant }) => tenant).join("")).toBe("abcaaa");
});
