import { MiB } from "@fnq/protocol";
import type { Settings } from "@fnq/settings";
import type { Partition } from "../partition.ts";
import type { Partitions } from "../partitions.ts";
import { primaryOf } from "../redis/connector.ts";
import { readInfo } from "../redis/server-checks.ts";

const READ_EVERY_MS = 2000;
/** The parts of `maxmemory`. The rest is for the allocator's rounding, and for the buffers of clients and replicas. */
const PARTS = { queue: 0.25, kept: 0.35, history: 0.1 };
/** For a server with no `maxmemory`. The queue then has only MAX_QUEUED_BYTES. */
const DEFAULT_BYTES = { queue: 0, kept: 1024 * MiB, history: 512 * MiB };

export interface ServerMemory {
  usedBytes: number;
  /** 0 when there is none. */
  limitBytes: number;
  /** The partitions that share it. */
  partitions: number;
}

/** Follows the memory of the servers that hold the partitions, and works out each partition's limits from it. */
export class RedisMemory {
  readonly #partitions: Partitions;
  readonly #settings: Settings;
  readonly #servers = new Map<Partition, ServerMemory>();
  #timer: NodeJS.Timeout | undefined;

  constructor(partitions: Partitions, settings: Settings) {
    this.#partitions = partitions;
    this.#settings = settings;
  }

  async start(): Promise<void> {
    this.#timer = setInterval(() => void this.read(), READ_EVERY_MS);
    await this.read();
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  /** Resolves to the memory of each server that answers. */
  async read(): Promise<ServerMemory[]> {
    const byServer = Map.groupBy(this.#partitions.all, ({ redis, keys }) => primaryOf(redis, keys.slot));
    const reads = Array.from(byServer, async ([server, partitions]) => {
      if (!server || !partitions.some(({ ready }) => ready)) return [];
      const field = await readInfo(server, "memory");
      const [usedBytes, limitBytes] = [Number(field("used_memory")), Number(field("maxmemory") ?? 0)];
      const memory = { usedBytes, limitBytes, partitions: partitions.length };
      for (const partition of partitions) this.#servers.set(partition, memory);
      return [memory];
    });
    return (await Promise.all(reads.map((read) => read.catch(() => [])))).flat();
  }

  /** As lua/lib/admission.lua reads them. The limits on the whole queue are what the other partitions leave of them. */
  limitsFor(partition: Partition): string {
    const { MAX_QUEUED_RUNS, MAX_QUEUED_BYTES, MAX_KEPT_BYTES, MAX_HISTORY_BYTES } = this.#settings;
    const { all } = this.#partitions;
    const { limitBytes = 0, partitions = all.length } = this.#servers.get(partition) ?? {};
    const budget = (part: keyof typeof PARTS, given?: number): number =>
      Math.ceil(given ? given / all.length : (limitBytes * PARTS[part] || DEFAULT_BYTES[part]) / partitions);
    const elsewhere = (counter: "open" | "bytes"): number =>
      all.reduce((sum, other) => (other === partition ? sum : sum + other.state[counter]), 0);
    return JSON.stringify({
      MAX_QUEUED_RUNS: MAX_QUEUED_RUNS - elsewhere("open"),
      MAX_QUEUED_BYTES: MAX_QUEUED_BYTES - elsewhere("bytes"),
      MAX_QUEUED_RUNS_PER_TENANT: this.#settings.MAX_QUEUED_RUNS_PER_TENANT,
      MAX_QUEUED_BYTES_PER_TENANT: this.#settings.MAX_QUEUED_BYTES_PER_TENANT,
      queueBudget: budget("queue"),
      keptBudget: budget("kept", MAX_KEPT_BYTES),
      historyBudget: budget("history", MAX_HISTORY_BYTES),
      historyTtlMs: this.#settings.HISTORY_TTL_MS,
    });
  }
}
