import { setImmediate as settle } from "node:timers/promises";
import { MiB } from "@fnq/protocol";
import { expect, test } from "vitest";
import { SLOW_CALL_THREADS } from "../launch.ts";
import { slowCallBytes } from "./host/slow-call-memory.ts";
import { SlowCallThreads } from "./slow-call-threads.ts";

test("however many calls forty tenants make, another's starts at once", async () => {
  const threads = new SlowCallThreads(1000);
  let started = 0;
  for (let call = 0; call < 1200; call++)
    void threads.use(`${Math.floor(call / 30)}`, 0, () => new Promise(() => started++));
  expect(await threads.use("quiet", 0, async () => "hello")).toBe("hello");
  expect(started).toBeLessThan(SLOW_CALL_THREADS);
  expect(threads.waiting).toBe(1200 - started);
});

test("a tenant's calls go two at a time, in order, also after one fails", async () => {
  const threads = new SlowCallThreads(1000);
  const started = [];
  for (let call = 0; call < 6; call++)
    threads.use("a", 0, () => new Promise((_, fail) => started.push({ call, fail }))).catch(() => {});
  await settle();
  expect(started).toHaveLength(2);
  started[1].fail();
  await settle();
  expect(started.map(({ call }) => call)).toEqual([0, 1, 2]);
});

test("calls that can take much memory wait for it, and small ones pass", async () => {
  const threads = new SlowCallThreads(512 * MiB);
  let started = 0;
  const use = (tenant, operation, data) =>
    threads.use(tenant, slowCallBytes(operation, [data], 128 * MiB), () => new Promise(() => started++));
  for (const tenant of "aabcde") void use(tenant, "zlib.gunzip", new Uint8Array(200_000));
  void use("f", "zlib.brotliDecompress", new Uint8Array(100));
  await settle();
  expect(started).toBe(2);
  void use("g", "zlib.gunzip", new Uint8Array(100));
  void use("h", "zlib.gzip", "hello");
  await settle();
  expect(started).toBe(4);
});
