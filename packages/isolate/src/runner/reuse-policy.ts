import type { CompiledRun } from "@fnq/engine";
import { LRUCache } from "lru-cache";
import type { ReuseEnd } from "./reused-context-run.ts";

/** Freezing a context costs about as much as this many fresh ones. */
const FREEZE_COST = 8;
const MOST_CREDIT = 4 * FREEZE_COST;
/** A failure wastes microseconds, and often comes from one run's data. A long try wastes far more. */
const AVOID_MS = { failed: 100, "too long": 60_000 };

const keyOf = ({ tenant, source }: CompiledRun): string => `${tenant} ${source}`;

/** Decides when a reused context is worth trying. It affects speed only. */
export class ReusePolicy {
  /** For each tenant, its runs that found a warm isolate and could be reused, less the cost of its freezes. */
  readonly #credit = new LRUCache<string, number>({ maxSize: 10_000, sizeCalculation: () => 1 });
  readonly #avoided = new LRUCache<string, true>({
    maxSize: 4_000_000,
    sizeCalculation: (_, key) => key.length,
    ttl: 1,
  });

  shouldTry(compiled: CompiledRun): boolean {
    if (compiled.reusableSource === undefined || !this.#wouldPay(compiled)) return false;
    return this.#avoided.size === 0 || this.#avoided.get(keyOf(compiled)) === undefined;
  }

  /** A tenant whose isolates do not last until its next run would pay for a freeze each time. */
  ranFresh(compiled: CompiledRun, warm: boolean): void {
    if (compiled.reusableSource !== undefined) this.#add(compiled, warm ? 1 : -MOST_CREDIT);
  }

  tried(compiled: CompiledRun, end: ReuseEnd, warm: boolean): void {
    this.#add(compiled, end === "too long" ? -MOST_CREDIT : warm ? 1 : -FREEZE_COST);
    if (end === "failed" || end === "too long") this.#avoided.set(keyOf(compiled), true, { ttl: AVOID_MS[end] });
  }

  /** A slice may have enough runs to pay for a freeze by itself. Agent code is in a frozen context in any case. */
  #wouldPay({ tenant, profile, items = [] }: CompiledRun): boolean {
    return profile === "agent" ? items.length > 0 : (this.#credit.get(tenant) ?? 0) + items.length >= FREEZE_COST;
  }

  #add({ tenant, profile }: CompiledRun, runs: number): void {
    if (profile === "agent") return;
    this.#credit.set(tenant, Math.min(Math.max((this.#credit.get(tenant) ?? 0) + runs, 0), MOST_CREDIT));
  }
}
