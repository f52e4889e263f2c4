import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { StartQueue } from "./start-queue.ts";

function startQueue(mayStart = (_run) => true) {
  const started = [];
  const queue = new StartQueue(mayStart, (run) => started.push(run));
  const add = (tenants) => [...tenants].forEach((tenant) => queue.add({ tenant }));
  return { queue, started, add, order: () => started.map(({ tenant }) => tenant).join("") };
}

test("tenants take turns, two runs at a time, and the event loop comes round between them", async () => {
  let isOpen = false;
  const { queue, started, add, order } = startQueue(() => isOpen);
  add("aaaabc");
  expect(queue.waiting).toBe(6);

  isOpen = true;
  queue.startNext();
  expect(started).toHaveLength(2);
  for (const run of started) queue.makeWay(run);
  expect(order()).toBe("abca");
  await setImmediate();
  expect(order()).toBe("abcaaa");
});

test("a tenant that has no room holds up no other", () => {
  const { add, order } = startQueue(({ tenant }) => tenant !== "a");
  add("aab");
  expect(order()).toBe("b");
});

test("a tenant with busy runs is held back until they end, and another is not", () => {
  const { queue, started, add, order } = startQueue();
  add("aaa");
  const [first, second] = started;
  for (const run of [first, second]) queue.setBusy(run, true);
  for (const run of [first, second]) queue.makeWay(run);
  add("b");
  queue.remove(first);
  queue.startNext();
  expect(order()).toBe("aaba");
});

test("a run can go ahead of its own tenant's, but not of another's", () => {
  let isOpen = false;
  const { queue, started, add } = startQueue(() => isOpen);
  add("ba");
  const next = { tenant: "a" };
  queue.add(next, { first: true });
  isOpen = true;
  queue.startNext();
  expect(started.indexOf(next)).toBe(1);
});

test("no run starts beside one that starts alone, until that makes way", () => {
  const { queue, started, add } = startQueue();
  queue.add({ tenant: "a", startsAlone: true });
  add("b");
  expect(started).toHaveLength(1);
  queue.makeWay(started[0]);
  expect(started).toHaveLength(2);
});
