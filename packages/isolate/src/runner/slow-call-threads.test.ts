import { setImmediate as settle } from "node:timers/promises";
import { expect, test } from "vitest";
import { SLOW_CALL_THREADS } from "../launch.ts";
import { SlowCallThreads } from "./slow-call-threads.ts";

test("however many calls a hundred tenants make, another's starts at once", async () => {
  const threads = new SlowCallThreads();
  let started = 0;
  for (let call = 0; call < 3000; call++)
    void threads.use(`${Math.floor(call / 30)}`, () => new Promise(() => started++));
  expect(await threads.use("quiet", async () => "hello")).toBe("hello");
  expect(started).toBeLessThan(SLOW_CALL_THREADS);
  expect(threads.waiting).toBe(3000 - started);
});

test("a tenant's calls go four at a time, in order, also after one fails", async () => {
  const threads = new SlowCallThreads();
  const started = [];
  for (let call = 0; call < 6; call++)
    threads.use("a", () => new Promise((_, fail) => started.push({ call, fail }))).catch(() => {});
  await settle();
  expect(started).toHaveLength(4);
  started[2].fail();
  await settle();
  expect(started.map(({ call }) => call)).toEqual([0, 1, 2, 3, 4]);
});
