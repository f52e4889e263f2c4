// Reads the summaries of finished runs, as a listing or as a feed. lua/lib/history.lua says how they are stored.
import { FINAL_STATUSES, type FinalStatus, Refusal } from "@fnq/protocol";
import type { Partition } from "../partition.ts";
import type { Partitions } from "../partitions.ts";
import { tenantKey } from "../record.ts";
import { splitLine } from "../redis/subscriber.ts";
import { orRefuse, unavailable } from "./refusals.ts";
import { describeRecord, type RecordFields } from "./run-view.ts";

export interface HistoryFilter {
  tenant?: string;
  workflow?: string;
  status?: FinalStatus;
}

/** Where a summary is. Its number is a time in microseconds, so numbers from all partitions sort together. */
interface Found {
  partition: Partition;
  number: number;
}

/** What lua/read-history.lua gives. */
type Index = [numbers: number[], newest: number, newestDropped: number, droppedAt: number];

/** How far a reader of the feed has got in one partition, and when a summary had last been dropped there. */
type FeedPosition = [number: number, droppedAt: number];

const oldestFirst = (a: Found, b: Found): number => a.number - b.number || a.partition.index - b.partition.index;

const encodeCursor = (numbers: number[]): string => numbers.map((number) => number.toString(36)).join("-");

function decodeCursor(field: string, text: string, length: number): number[] {
  const numbers = text.split("-").map((part) => (/^[\da-z]{1,11}$/.test(part) ? parseInt(part, 36) : NaN));
  if (numbers.length === length && numbers.every(Number.isSafeInteger)) return numbers;
  throw new Refusal("invalid_request", `${field} is not a cursor. Give the "next" of an earlier page of this route.`);
}

/** A summary is stored after its workflow's id. That of a run which the queue ended is the fields of its record. */
function summaryJson(stored: string): string {
  const [, summary] = splitLine(stored);
  if (summary[0] === "{") return summary;
  const [id, ...fields] = JSON.parse(summary) as [string, ...RecordFields];
  return describeRecord(id, fields, [], 0)[1];
}

/** Each one's JSON, or nothing for one that has been dropped since it was found. */
async function fetchSummaries(found: Found[]): Promise<(string | undefined)[]> {
  const stored = new Map<Found, string | null | undefined>();
  const fetches = Array.from(
    Map.groupBy(found, ({ partition }) => partition),
    ([partition, some]) =>
      orRefuse(partition, async ({ redis, keys }) => {
        const texts = await partition.answer(redis.hmget(keys.summaries(), ...some.map(({ number }) => `${number}`)));
        for (const [at, each] of some.entries()) stored.set(each, texts[at]);
      }),
  );
  await Promise.all(fetches);
  return found.map((each) => stored.get(each) || undefined).map((text) => text && summaryJson(text));
}

/** Summaries as JSON, newest first. */
export async function listRuns(
  partitions: Partitions,
  caller: string,
  { tenant, workflow, status }: HistoryFilter,
  { limit, before }: { limit: number; before?: string },
): Promise<{ runs: string[]; next?: string }> {
  const [from = Number.MAX_SAFE_INTEGER, fromPartition = 0] =
    before === undefined ? [] : decodeCursor("before", before, 2);
  // The end of an index's name, as `indexesOf` makes it.
  const ofTenant = tenant === undefined ? "" : tenantKey("", tenant);
  const scope = ofTenant + (workflow === undefined ? "" : (ofTenant ? "/" : "?") + encodeURIComponent(workflow));
  const asked =
    tenant === undefined && partitions.ready ? partitions.all : [partitions.ofTenant(tenantKey(caller, tenant))];

  const searches = asked.map((each) =>
    orRefuse(each, async (partition) => {
      const below = from + Number(partition.index < fromPartition);
      const args = [caller, scope, status ?? FINAL_STATUSES.join(" "), "before", below, limit + 1];
      return (await partition.run<Index>("read-history", args))[0].map((number) => ({ partition, number }));
    }),
  );
  const found = (await Promise.all(searches)).flat().sort((a, b) => oldestFirst(b, a));
  const page = found.slice(0, limit);
  const last = found.length > limit ? page.at(-1) : undefined;
  const runs = (await fetchSummaries(page)).filter((summary) => summary !== undefined);
  return { runs, next: last && encodeCursor([last.number, last.partition.index]) };
}

/**
 * The summaries after a cursor as JSON, oldest first. The cursor has a position for each partition, so one that is away
 * is simply left for a later page. With no cursor it starts from the oldest kept, and with "now" from the present.
 */
export async function readFeed(
  { all, ready }: Partitions,
  caller: string,
  { limit, after }: { limit: number; after?: string },
): Promise<{ runs: string[]; next: string; gap: boolean }> {
  if (!ready) throw unavailable();
  const given = after === undefined || after === "now" ? undefined : decodeCursor("after", after, 2 * all.length);
  const positions = all.map(({ index }): FeedPosition => [given?.[2 * index] ?? 0, given?.[2 * index + 1] ?? 0]);
  let gap = false;

  const searches = all.map(async (partition) => {
    const position = positions[partition.index] as FeedPosition;
    if (given && !partition.ready) return [];
    const args = [caller, "", FINAL_STATUSES.join(" "), "after", position[0], after === "now" ? 0 : limit];
    const [numbers, newest, newestDropped, droppedAt] = await orRefuse(partition, () =>
      partition.run<Index>("read-history", args),
    );
    gap ||= given !== undefined && droppedAt > position[1] && newestDropped > position[0];
    position[1] = droppedAt;
    if (numbers.length === 0) position[0] = Math.max(position[0], newest);
    return numbers.map((number) => ({ partition, number }));
  });
  const page = (await Promise.all(searches)).flat().sort(oldestFirst).slice(0, limit);
  for (const { partition, number } of page) (positions[partition.index] as FeedPosition)[0] = number;
  const runs = (await fetchSummaries(page)).filter((summary) => summary !== undefined);
  return { runs, next: encodeCursor(positions.flat()), gap: gap || runs.length < page.length };
}
