// A worker's slots, and how much of them it advertises to each partition.
//
// Each partition hands out slots by itself, so a worker that advertised all of its slots to all of them would be sent
// many times what it can hold, and whichever filled it first would keep it. It therefore advertises to each the slots
// that the others are not using, and a prefetch that is an equal share among the partitions that have runs waiting.
// Two partitions can still dispatch into the same free slots at one moment. The claim settles that.
import { Prefetch } from "./prefetch.ts";

/** The part of a worker's slots that is kept for tenants that hold almost none. */
const RESERVE = 1 / 64;
/** Rounding a reserve up would take too much of fewer slots than this. Such workers' reserves add up instead. */
const FEW_SLOTS = 8;
/** Smaller shares would make each trip to Redis carry too little. */
const LEAST_PREFETCH = 8;

/** As `advertise` in lua/lib/workers.lua reads it. */
export type Advertisement = [capacity: number, prefetch: number, reserve: number];

export class Slots {
  readonly concurrency: number;
  readonly reserve: number;
  readonly prefetch = new Prefetch();
  readonly partitions: PartitionSlots[] = [];
  /** Runs held, and runs being claimed. */
  inUse = 0;
  draining = false;
  #change: PromiseWithResolvers<void> | undefined;

  constructor(concurrency: number) {
    this.concurrency = concurrency;
    this.reserve = concurrency < FEW_SLOTS ? concurrency * RESERVE : Math.ceil(concurrency * RESERVE);
  }

  /** The slots that are free, apart from the reserve. */
  get sharedRoom(): number {
    return this.concurrency - Math.floor(this.reserve) - this.inUse;
  }

  /** Resolves when a slot has next been freed, or draining has begun. */
  changed(): Promise<void> {
    return (this.#change ??= Promise.withResolvers()).promise;
  }

  announceChange(): void {
    this.#change?.resolve();
    this.#change = undefined;
  }
}

/** The slots that one partition's runs hold. */
export class PartitionSlots {
  readonly all: Slots;
  /** Its runs that are waiting for something other than the CPU. */
  waiting = 0;
  readonly #state: { readonly hungry: boolean };
  #inUse = 0;
  /** The most that the partition was last told it could send. */
  #advertised = 0;

  constructor(all: Slots, state: { readonly hungry: boolean }) {
    this.all = all;
    this.#state = state;
    all.partitions.push(this);
  }

  take(slots: number): void {
    this.#inUse += slots;
    this.all.inUse += slots;
    if (slots < 0) this.all.announceChange();
  }

  /** How many of a job's runs to claim. One is taken even past the prefetch, as it may be a quiet tenant's. */
  get wanted(): number {
    const { draining, concurrency, inUse } = this.all;
    return draining ? 0 : Math.max(Math.min(Math.max(this.#prefetch() - this.#inUse, 1), concurrency - inUse), 0);
  }

  get isBusy(): boolean {
    return this.#inUse > this.#prefetch() || this.all.sharedRoom <= 0;
  }

  /** The partition believes that there is much less room here than there is, and may be holding runs back. */
  get isUnderstated(): boolean {
    const room = this.#prefetch() - this.#inUse;
    return room > 0 && this.#advertised - this.#inUse < room / 2;
  }

  /** For a script that is about to be sent. */
  advertise(): Advertisement {
    const { draining, concurrency, inUse, reserve } = this.all;
    this.#advertised = this.#prefetch();
    return draining ? [this.#inUse, this.#inUse, 0] : [concurrency - inUse + this.#inUse, this.#advertised, reserve];
  }

  #prefetch(): number {
    const { partitions, prefetch, sharedRoom } = this.all;
    let [contenders, contested] = [1, sharedRoom + this.#inUse];
    for (const other of partitions) {
      if (other === this || !other.#state.hungry) continue;
      contenders++;
      contested += other.#inUse;
    }
    const computing = Math.max(Math.ceil(prefetch.runs / contenders), LEAST_PREFETCH);
    return Math.max(Math.min(this.waiting + computing, Math.ceil(contested / contenders), sharedRoom + this.#inUse), 0);
  }
}
