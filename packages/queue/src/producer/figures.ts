import type { Partitions } from "../partitions.ts";
import { orRefuse, unavailable } from "./refusals.ts";

/** These add up over the partitions. */
const SUMS = [
  "open",
  "running",
  "heldBack",
  "bytes",
  "queueUsed",
  "queueBudget",
  "pinned",
  "received",
  "keptBudget",
  "historyUsed",
  "historyBudget",
] as const;
/** Every worker is in every partition, so for these the largest counts. */
const LARGEST = ["workers", "sandboxWorkers", "slots", "oldestQueuedMs"] as const;

/** The state of the whole queue, as lua/figures.lua names it. */
export type QueueFigures = Record<
  (typeof SUMS | typeof LARGEST)[number] | "partitions" | "partitionsUp" | "queueFullest" | "keptFullest",
  number
>;

/** Covers the partitions that answer, so that the scaler still sees the rest while a shard is away. */
export async function readFigures({ all }: Partitions): Promise<QueueFigures> {
  const replies = await Promise.allSettled(all.map((each) => orRefuse(each, () => each.run<unknown[]>("figures", []))));
  const answered = replies.flatMap((reply) => (reply.status === "fulfilled" ? [reply.value] : []));
  if (answered.length === 0) throw unavailable();
  const valuesOf = (name: string): number[] => answered.map((reply) => Number(reply[reply.indexOf(name) + 1]));
  const fullest = (used: string, budget: string): number =>
    Math.max(...valuesOf(budget).map((limit, at) => limit && (valuesOf(used)[at] ?? 0) / limit));
  return Object.fromEntries([
    ["queueFullest", fullest("queueUsed", "queueBudget")],
    ["keptFullest", fullest("pinned", "keptBudget")],
    ...SUMS.map((name) => [name, valuesOf(name).reduce((sum, value) => sum + value)]),
    ...LARGEST.map((name) => [name, Math.max(...valuesOf(name))]),
    ["partitions", all.length],
    ["partitionsUp", answered.length],
  ]) as QueueFigures;
}
