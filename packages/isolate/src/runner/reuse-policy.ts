import type { CompiledRun } from "@fnq/engine";
import { LRUCache } from "lru-cache";
import type { ReuseEnd } from "./reused-context-run.ts";

/** Freezing a context costs about as much as this many fresh ones. */
const FREEZE_COST = 8;
const MOST_CREDIT = 4 * FREEZE_COST;
/** How long the end of a try is remembered. A failure wastes microseconds, and a long try far more. */
const REMEMBER_MS = { succeeded: 1000, failed: 100, "too long": 60_000 };

const keyOf = ({ tenant, source }: CompiledRun): string => `${tenant} ${source}`;

/** Programs, each for a time. */
const programSet = (): LRUCache<string, true> =>
  new LRUCache({ maxSize: 4_000_000, sizeCalculation: (_, key) => key.length, ttl: 1 });

const has = (programs: LRUCache<string, true>, compiled: CompiledRun): boolean =>
  programs.size > 0 && programs.get(keyOf(compiled)) !== undefined;

/** Decides when a reused context, or a slice in other contexts, is worth trying. It affects speed only. */
export class ReusePolicy {
  /** For each tenant, its runs that found a warm isolate and could be reused, less the cost of its freezes. */
  readonly #credit = new LRUCache<string, number>({ maxSize: 10_000, sizeCalculation: () => 1 });
  readonly #avoided = programSet();
  /** When one of these fails, that comes from one run's data, and is no reason to avoid the rest. */
  readonly #succeeding = programSet();
  readonly #unfitForSlices = programSet();

  shouldTry(compiled: CompiledRun): boolean {
    if (compiled.reusableSource === undefined) return false;
    // A slice may have enough runs to pay for a freeze by itself.
    if ((this.#credit.get(compiled.tenant) ?? 0) + (compiled.items?.length ?? 0) < FREEZE_COST) return false;
    return !has(this.#avoided, compiled);
  }

  shouldTrySlice(compiled: CompiledRun): boolean {
    return !has(this.#unfitForSlices, compiled);
  }

  wasUnfitForSlice(compiled: CompiledRun): void {
    this.#unfitForSlices.set(keyOf(compiled), true, { ttl: REMEMBER_MS["too long"] });
  }

  /** A tenant whose isolates do not last until its next run would pay for a freeze each time. */
  ranFresh({ tenant, reusableSource }: CompiledRun, warm: boolean): void {
    if (reusableSource !== undefined) this.#add(tenant, warm ? 1 : -MOST_CREDIT);
  }

  tried(compiled: CompiledRun, end: ReuseEnd, warm: boolean): void {
    this.#add(compiled.tenant, end === "too long" ? -MOST_CREDIT : warm ? 1 : -FREEZE_COST);
    if (end === "stopped" || (end === "failed" && has(this.#succeeding, compiled))) return;
    (end === "succeeded" ? this.#succeeding : this.#avoided).set(keyOf(compiled), true, { ttl: REMEMBER_MS[end] });
    if (end === "too long") this.wasUnfitForSlice(compiled);
  }

  #add(tenant: string, runs: number): void {
    this.#credit.set(tenant, Math.min(Math.max((this.#credit.get(tenant) ?? 0) + runs, 0), MOST_CREDIT));
  }
}
