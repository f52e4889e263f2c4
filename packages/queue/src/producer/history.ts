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
  pack: string;
  /** Its line in that pack. */
  place: number;
}

/** What lua/read-history.lua gives. */
type Pack = [name: string, first: number, lowest: number, highest: number];
type Index = [packs: Pack[], newest: number, newestDropped: number, droppedAt: number];

/** How far a reader of the feed has got in one partition, and when a summary had last been dropped there. */
type FeedPosition = [number: number, droppedAt: number];

const oldestFirst = (a: Found, b: Found): number => a.number - b.number || a.partition.index - b.partition.index;

const encodeCursor = (numbers: number[]): string => numbers.map((number) => number.toString(36)).join("-");

function decodeCursor(field: string, text: string, length: number): number[] {
  const numbers = text.split("-").map((part) => (/^[\da-z]{1,11}$/.test(part) ? parseInt(part, 36) : NaN));
  if (numbers.length === length && numbers.every(Number.isSafeInteger)) return numbers;
  throw new Refusal("invalid_request", `${field} is not a cursor. Give the "next" of an earlier page of this route.`);
}

function foundIn(partition: Partition, packs: Pack[]): Found[] {
  return packs.flatMap(([pack, first, lowest, highest]) =>
    Array.from({ length: highest - lowest + 1 }, (_, at) => ({
      partition,
      number: lowest + at,
      pack,
      place: lowest + at - first,
    })),
  );
}

/** The summary of a run which the queue ended is stored as the fields of its record. */
function summaryJson(summary: string): string {
  if (summary[0] === "{") return summary;
  const [id, ...fields] = JSON.parse(summary) as [string, ...RecordFields];
  return describeRecord(id, fields, [], 0)[1];
}

/** Each one's JSON, or nothing for one that has been dropped since it was found. */
async function fetchSummaries(found: Found[]): Promise<(string | undefined)[]> {
  const stored = new Map<Found, string | undefined>();
  const fetches = Array.from(
    Map.groupBy(found, ({ partition }) => partition),
    ([partition, some]) =>
      orRefuse(partition, async ({ redis, keys }) => {
        const names = [...new Set(some.map(({ pack }) => pack))];
        const texts = await partition.answer(redis.hmget(keys.summaries(), ...names));
        const lines = new Map(names.map((name, at) => [name, splitLine(texts[at] ?? "")[1].split("\n")]));
        for (const each of some) stored.set(each, lines.get(each.pack)?.[each.place]);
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
      return foundIn(partition, (await partition.run<Index>("read-history", args))[0]);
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
    const [packs, newest, newestDropped, droppedAt] = await orRefuse(partition, () =>
      partition.run<Index>("read-history", args),
    );
    gap ||= given !== undefined && droppedAt > position[1] && newestDropped > position[0];
    position[1] = droppedAt;
    if (packs.length === 0) position[0] = Math.max(position[0], newest);
    return foundIn(partition, packs);
  });
  const page = (await Promise.all(searches)).flat().sort(oldestFirst).slice(0, limit);
  for (const { partition, number } of page) (positions[partition.index] as FeedPosition)[0] = number;
  const runs = (await fetchSummaries(page)).filter((summary) => summary !== undefined);
  return { runs, next: encodeCursor(positions.flat()), gap: gap || runs.length < page.length };
}
