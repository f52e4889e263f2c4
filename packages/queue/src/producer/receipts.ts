import type { Partition } from "../partition.ts";
import type { Partitions } from "../partitions.ts";
import type { RunView } from "./run-view.ts";

/** Small outcomes take little room meanwhile, so Redis hears of them together. */
const GATHER_MS = 100;
const MOST_AT_ONCE = 500;

/** Tells Redis which outcomes callers have received. Until it knows, they are pinned there, in their tenant's share. */
export class Receipts {
  readonly #partitions: Partitions;
  readonly #unsent = new Map<Partition, string[]>();
  #timer: NodeJS.Timeout | undefined;

  constructor(partitions: Partitions) {
    this.#partitions = partitions;
  }

  add({ id, ended, text }: RunView): void {
    const partition = this.#partitions.ofId(id);
    if (!ended || !partition) return;
    const ids = this.#unsent.get(partition) ?? [];
    this.#unsent.set(partition, ids);
    if (ids.push(id) >= MOST_AT_ONCE || text === undefined) this.#send(partition);
    else this.#timer ??= setTimeout(() => this.flush(), GATHER_MS * Math.ceil(this.#partitions.all.length / 4));
  }

  flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    for (const partition of this.#unsent.keys()) this.#send(partition);
  }

  /** If this is lost, the outcomes are merely kept for their whole time. */
  #send(partition: Partition): void {
    partition.run("receive", this.#unsent.get(partition) ?? []).catch((error) => partition.failed(error));
    this.#unsent.delete(partition);
  }
}
