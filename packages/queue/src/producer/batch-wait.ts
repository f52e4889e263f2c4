import type { Budget } from "@fnq/budget";
import { MiB } from "@fnq/protocol";
import { ITEMS_AT_ONCE, readBatch, readItem } from "./batches.ts";
import type { Inbox } from "./inbox.ts";
import { expired } from "./refusals.ts";
import type { RunView } from "./run-view.ts";

/** The answer should start once outcomes come to this much. */
const LARGE_BYTES = 8 * MiB;
const GIVEN_AT_ONCE = 256;

/**
 * A caller waiting for the runs of a batch.
 *
 * A batch's outcomes can be hundreds of megabytes, which is more than this process or the tenant's share of Redis can
 * hold. Small ones are kept here as they are published, while there is room, and the rest stay in Redis. When they
 * mount up, the answer should start before the batch has finished: each outcome that is sent makes room for the next.
 */
export class BatchWait {
  readonly id: string;
  /** Resolves when every run has ended, or the wait has been cut short. */
  readonly over: Promise<void>;
  /** Resolves when the answer should start, if its status does not depend on how long the batch takes. */
  readonly large: Promise<void>;
  readonly #inbox: Inbox;
  readonly #caller: string;
  readonly #kept: Budget;
  /** For each item that has ended: the run, if it is kept here, or else true. */
  readonly #items: (RunView | true | undefined)[];
  readonly #over = Promise.withResolvers<void>();
  readonly #large = Promise.withResolvers<void>();
  readonly #stopListening: () => void;
  #progress: PromiseWithResolvers<void> | undefined;
  #unfinished: number;
  #firstUnfinished = 0;
  #bytes = 0;
  #state: "storing" | "waiting" | "cut short" | "abandoned" = "storing";
  #catchingUp = false;

  /** It listens from now on, so that it can be made before its batch is stored. `kept` bounds what is kept here. */
  constructor(inbox: Inbox, caller: string, id: string, total: number, kept: Budget) {
    this.id = id;
    [this.over, this.large] = [this.#over.promise, this.#large.promise];
    [this.#inbox, this.#caller, this.#kept] = [inbox, caller, kept];
    this.#items = Array.from({ length: total });
    this.#unfinished = total;
    if (total === 0) this.#over.resolve();
    this.#stopListening = inbox.listen(caller, id, (run, about) => {
      if (about !== id) this.#ended(Number(about.slice(id.length + 1)), run);
      else void this.#poll();
    });
  }

  get finished(): boolean {
    return this.#unfinished === 0;
  }

  stored(): this {
    if (this.#state === "storing") this.#state = "waiting";
    return this;
  }

  /** For a batch that an earlier request stored: has Redis tell this process too, and finds what has ended already. */
  async join(): Promise<this> {
    await readBatch(this.#inbox, this.#caller, this.id, "items").catch((error) => {
      throw error.code === "not_found" ? expired(this.id) : error;
    });
    for (let at = 0; at < this.#items.length; at += 8 * ITEMS_AT_ONCE) {
      if (!(await this.#look(at, 8 * ITEMS_AT_ONCE))) throw expired(this.id);
    }
    return this.stored();
  }

  /** From now on, runs are given as they stand. */
  cutShort(): void {
    if (this.#state !== "abandoned") this.#state = "cut short";
    this.#over.resolve();
    this.#progress?.resolve();
  }

  abandon(): void {
    this.#state = "abandoned";
    this.#stopListening();
    this.#progress?.resolve();
    for (const index of this.#items.keys()) this.#takeKept(index);
  }

  /** The runs in order, a few at a time. Each is waited for, until the wait is cut short. */
  async *runs(): AsyncGenerator<RunView[]> {
    for (let at = 0; at < this.#items.length;) {
      while (this.#state === "waiting" && at === this.#firstUnfinished)
        await (this.#progress = Promise.withResolvers()).promise;
      if (this.#state === "abandoned") return;
      const end = Math.min(this.#state === "waiting" ? this.#firstUnfinished : this.#items.length, at + GIVEN_AT_ONCE);
      const runs: (RunView | Promise<RunView>)[] = [];
      for (let reads = 0; at < end && reads < ITEMS_AT_ONCE; at++) {
        const kept = this.#takeKept(at);
        if (!kept) reads++;
        runs.push(kept ?? readItem(this.#inbox, this.#caller, this.id, at));
      }
      yield await Promise.all(runs);
    }
  }

  #takeKept(index: number): RunView | undefined {
    const run = this.#items[index];
    if (typeof run !== "object") return undefined;
    this.#items[index] = true;
    this.#kept.release(run.tenant, run.bytes);
    return run;
  }

  #ended(index: number, run: RunView | undefined): void {
    if (this.#items[index] || this.#state === "abandoned") return;
    const keeps = run?.text !== undefined && this.#kept.hasRoom(run.tenant, run.bytes);
    this.#items[index] = keeps ? run : true;
    if (keeps) this.#kept.take(run.tenant, run.bytes);
    if ((this.#bytes += run?.bytes ?? 0) > LARGE_BYTES) this.#large.resolve();
    while (this.#items[this.#firstUnfinished]) this.#firstUnfinished++;
    this.#progress?.resolve();
    if (--this.#unfinished === 0) this.#over.resolve();
  }

  /**
   * Looks at the first unfinished run, which also tells Redis that this is the one that the caller needs. If it has
   * ended, messages have been lost, and so it looks at ever more.
   */
  async #poll(): Promise<void> {
    if (this.#state !== "waiting" || this.#catchingUp) return;
    this.#catchingUp = true;
    try {
      for (let [count, before] = [1, -1]; before !== this.#firstUnfinished; count = Math.min(count * 8, GIVEN_AT_ONCE))
        await this.#look((before = this.#firstUnfinished), count);
    } catch {
      // While Redis is away the wait goes on.
    }
    this.#catchingUp = false;
  }

  /** Resolves to whether all of these runs are still there. One that is not has ended, and has been dropped since. */
  async #look(start: number, count: number): Promise<boolean> {
    const looks = this.#items.slice(start, start + count).map(async (known, offset) => {
      if (known) return true;
      const index = start + offset;
      const run = await this.#inbox.read(
        this.#caller,
        `${this.id}-${index}`,
        index === this.#firstUnfinished ? "end" : "",
      );
      if (run?.heldUp) this.#large.resolve();
      if (run?.ended !== false) this.#ended(index, run);
      return run !== undefined;
    });
    return !(await Promise.all(looks)).includes(false);
  }
}
