import { expect, test } from "vitest";
import { StartQueue } from "./start-queue.ts";

test("tenants take turns, and nothing starts without room", () => {
  let hasRoom = false;
  const started: { compiled: { tenant: string }; start(): void }[] = [];
  const queue = new StartQueue(() => hasRoom);
  for (const tenant of "aaaabc") {
    const run = { compiled: { tenant }, start: () => void started.push(run) };
    queue.add(run);
  }
  expect(queue.waiting).toBe(6);

  hasRoom = true;
  queue.startNext();
  expect(started).toHaveLength(2);
  for (const run of started) queue.makeWay(run);
  expect(started.map(({ compiled }) => compiled.tenant).join("")).toBe("abcaaa");
});

test("a tenant with busy runs is held back until they end, and another is not", () => {
  const started = [];
  const queue = new StartQueue(() => true);
  for (const tenant of "aaa")
    queue.add({
      compiled: { tenant },
      start() {
        started.push(this);
      },
    });
  const [first, second] = started;
  for (const run of [first, second]) queue.setBusy(run, true);
  for (const run of [first, second]) queue.makeWay(run);
  queue.add({
    compiled: { tenant: "b" },
    start() {
      started.push(this);
    },
  });
  queue.remove(first);
  expect(started.map(({ compiled }) => compiled.tenant).join("")).toBe("aaba");
});
