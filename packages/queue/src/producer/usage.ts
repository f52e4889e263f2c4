import type { Usage } from "@fnq/protocol";
import type { Partition } from "../partition.ts";
import type { Partitions } from "../partitions.ts";
import { givenNames, tenantKey } from "../record.ts";
import { orRefuse } from "./refusals.ts";

const DAY_MS = 86_400_000;
/** As in lua/lib/history.lua: today, and the 35 days before it. */
const KEPT_DAYS = 36;

export interface UsageFilter {
  tenant?: string;
  /** Days since the epoch. Both are included. */
  from?: number;
  to?: number;
}

function usageOf(tenant: string, day: number, stored: string): Usage {
  const [runs = 0, failed = 0, runUs = 0, cpuUs = 0] = stored.split(" ").map(Number);
  const date = new Date(day * DAY_MS).toISOString().slice(0, 10);
  return { tenant: givenNames(tenant).tenant, day: date, runs, failed, runMs: runUs / 1000, cpuMs: cpuUs / 1000 };
}

/** Every tenant's usage on one day in one partition. A scan can give a field twice. */
async function* scanDay(partition: Partition | undefined, caller: string, day: number): AsyncGenerator<Usage[]> {
  const seen = new Set<string>();
  let cursor = "0";
  do {
    const [next, fields] = await orRefuse(partition, (it) =>
      it.answer(it.redis.hscan(it.keys.usage(caller, day), cursor, "COUNT", 1000)),
    );
    yield fields.flatMap((tenant, at) =>
      at % 2 || seen.has(tenant) || !seen.add(tenant) ? [] : [usageOf(tenant, day, fields[at + 1] ?? "")],
    );
    cursor = next;
  } while (cursor !== "0");
}

/** A caller's usage, the earliest day first, some rows at a time: there may be millions. */
export async function* readUsage(partitions: Partitions, caller: string, filter: UsageFilter): AsyncGenerator<Usage[]> {
  // A day more, as a worker's or Redis's clock may be ahead of this one.
  const latest = Math.floor(Date.now() / DAY_MS) + 1;
  const [from, to] = [Math.max(filter.from ?? 0, latest - KEPT_DAYS), Math.min(filter.to ?? Infinity, latest)];
  const days = Array.from({ length: Math.max(to - from + 1, 0) }, (_, offset) => from + offset);

  if (filter.tenant !== undefined) {
    const tenant = tenantKey(caller, filter.tenant);
    const stored = await orRefuse(partitions.ofTenant(tenant), (it) =>
      it.answer(Promise.all(days.map((day) => it.redis.hget(it.keys.usage(caller, day), tenant)))),
    );
    return yield days.flatMap((day, at) => (stored[at] ? [usageOf(tenant, day, stored[at])] : []));
  }
  // A bill must not be made from part of the figures, so this fails before the first row if a partition is away.
  const sizes = await Promise.all(
    (partitions.ready ? partitions.all : [undefined]).map((partition) =>
      orRefuse(partition, (it) => it.answer(Promise.all(days.map((day) => it.redis.hlen(it.keys.usage(caller, day)))))),
    ),
  );
  for (const [at, day] of days.entries()) {
    for (const partition of partitions.all) if (sizes[partition.index]?.[at]) yield* scanDay(partition, caller, day);
  }
}
