import { randomBytes } from "node:crypto";
import { batcher } from "../batcher.ts";
import type { Partition } from "../partition.ts";
import type { Partitions } from "../partitions.ts";
import type { Argument } from "../redis/scripts.ts";
import { splitLine } from "../redis/subscriber.ts";
import { UUID_CHARS } from "../slices.ts";
import { orRefuse } from "./refusals.ts";
import { type RunView, StoredRun, viewOfOutcome, viewOfRecord } from "./run-view.ts";

const POLL_EVERY_MS = 1000;
const POLLED_AT_ONCE = 1000;

/** Gets a finished run, or nothing when there may be something new to read. `id` is an item's, for a batch's listener. */
type Listener = (run: RunView | undefined, id: string) => void;

/** What Redis tells this inbox from now on, about a run that is read: nothing, its end, or its events too. */
export type Watch = "" | "end" | "events";

/**
 * How one API process reads runs and hears of changes to them. Messages can be lost, so it also asks now and then.
 *
 * Every read and every listener is a caller's. The scripts do not show a caller another's run, and a message is given
 * only to listeners of the caller that it names, so no route can reach a run by skipping a check.
 */
export class Inbox {
  readonly name = randomBytes(8).toString("hex");
  readonly partitions: Partitions;
  /** By caller and id. The next to be polled comes first. */
  readonly #listeners = new Map<string, { id: string; all: Set<Listener>; polled: boolean }>();
  #readers: ((args: Argument[]) => Promise<[now: number, string[] | 0]>)[] = [];
  #poller: NodeJS.Timeout | undefined;

  constructor(partitions: Partitions) {
    this.partitions = partitions;
  }

  async open(): Promise<void> {
    await this.partitions.open(this.name, {
      line: (id, rest) => this.#receive(id, ...splitLine(rest)),
      gap: () => [...this.#listeners].forEach(([key, { id }]) => this.#tell(key, undefined, id)),
    });
    this.#poller = setInterval(() => this.#poll(), POLL_EVERY_MS);
  }

  close(): void {
    clearInterval(this.#poller);
  }

  /** Resolves to nothing if the caller has no such run. */
  async read(caller: string, id: string, watch: Watch = ""): Promise<RunView | undefined> {
    const { partition, now, stored } = await this.readStored(caller, id, watch, 0);
    return stored ? viewOfRecord(partition, id, stored, now) : undefined;
  }

  /** `from` is the offset of the first event wanted. */
  readStored(
    caller: string,
    id: string,
    watch: Watch,
    from: number,
  ): Promise<{ partition: Partition; now: number; stored: StoredRun | undefined }> {
    return orRefuse(this.partitions.ofId(id), async (partition) => {
      const read = (this.#readers[partition.index] ??= batcher(async (args) => {
        const [now, ...runs] = await partition.run<[string, ...(string[] | 0)[]]>("read", [this.name, ...args]);
        return runs.map((run) => [Number(now), run]);
      }));
      const [now, reply] = await read([caller, id, watch, from]);
      return { partition, now, stored: reply ? new StoredRun(reply) : undefined };
    });
  }

  /** Returns the way to stop listening. */
  listen(caller: string, id: string, listener: Listener): () => void {
    const key = `${caller}/${id}`;
    const entry = this.#listeners.get(key) ?? { id, all: new Set(), polled: false };
    this.#listeners.set(key, entry);
    entry.all.add(listener);
    return () => {
      if (entry.all.delete(listener) && entry.all.size === 0) this.#listeners.delete(key);
    };
  }

  #receive(id: string, tenant: string, told: string): void {
    const [partition, [sliceSize, outcome]] = [this.partitions.ofId(id), splitLine(told)];
    const run = partition && outcome ? viewOfOutcome(partition, id, tenant, outcome) : undefined;
    if (run) run.sliceSize = Number(sliceSize);
    const caller = tenant.slice(0, tenant.indexOf("/"));
    this.#tell(`${caller}/${id}`, run, id);
    if (id.length > UUID_CHARS) this.#tell(`${caller}/${id.slice(0, UUID_CHARS)}`, run, id);
  }

  #tell(key: string, run: RunView | undefined, id: string): void {
    for (const listener of this.#listeners.get(key)?.all ?? []) listener(run, id);
  }

  #poll(): void {
    for (const [key, entry] of this.#listeners.entries().take(POLLED_AT_ONCE).toArray()) {
      if (!this.#listeners.delete(key)) continue;
      this.#listeners.set(key, entry);
      // Most runs end between two polls, and are never asked about.
      if (entry.polled) this.#tell(key, undefined, entry.id);
      entry.polled = true;
    }
  }
}
