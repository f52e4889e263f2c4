import { randomBytes } from "node:crypto";
import { Refusal } from "@fnq/protocol";
import { batcher } from "../batcher.ts";
import { RunRecord } from "../record.ts";
import type { Store } from "../store.ts";

const POLL_EVERY_MS = 1000;
const POLLED_AT_ONCE = 1000;

/** Gets the finished run, or an empty string when there may be something new to read. */
type Listener = (run: string) => void;

export function unavailable(): Refusal {
  return new Refusal("unavailable", "Redis is not reachable (REDIS_URL). Try again shortly.");
}

/** How one API process hears of changes to runs. Messages can be lost, so it also asks now and then. */
export class Inbox {
  readonly name = randomBytes(8).toString("hex");
  readonly #store: Store;
  /** The next to be polled comes first. */
  readonly #listeners = new Map<string, { all: Listener[]; polled: boolean }>();
  readonly #read = batcher<[number, [string[], string[]]]>(async (args) => {
    const [now, ...answers] = await this.#store.run<[string, ...[string[], string[]][]]>("read", [this.name, ...args]);
    return answers.map((answer) => [Number(now), answer]);
  });
  #poller: NodeJS.Timeout | undefined;

  constructor(store: Store) {
    this.#store = store;
  }

  async open(): Promise<void> {
    await this.#store.open(
      this.name,
      (id, run) => this.#tell(id, run),
      () => [...this.#listeners.keys()].forEach((id) => this.#tell(id, "")),
    );
    this.#poller = setInterval(() => this.#poll(), POLL_EVERY_MS);
  }

  close(): void {
    clearInterval(this.#poller);
  }

  /** Reads a run. With `watch`, Redis tells this inbox of its end, or of its events too, from then on. */
  async read(
    id: string,
    caller: string,
    watch: "" | "end" | "events" = "",
    firstEvent = 0,
  ): Promise<RunRecord | undefined> {
    const [now, answer] = await this.#read([id, watch, firstEvent]).catch(() => Promise.reject(unavailable()));
    return RunRecord.from(id, caller, now, answer);
  }

  /** Returns the way to stop listening. */
  listen(id: string, listener: Listener): () => void {
    const entry = this.#listeners.get(id) ?? { all: [], polled: false };
    this.#listeners.set(id, entry);
    entry.all.push(listener);
    return () => {
      entry.all = entry.all.filter((other) => other !== listener);
      if (entry.all.length === 0 && this.#listeners.get(id) === entry) this.#listeners.delete(id);
    };
  }

  #tell(id: string, run: string): void {
    for (const listener of this.#listeners.get(id)?.all ?? []) listener(run);
  }

  #poll(): void {
    if (!this.#store.ready) return;
    for (const [id, entry] of this.#listeners.entries().take(POLLED_AT_ONCE).toArray()) {
      this.#listeners.delete(id);
      this.#listeners.set(id, entry);
      // Most runs end between two polls, and are never asked about.
      if (entry.polled) this.#tell(id, "");
      entry.polled = true;
    }
  }
}
