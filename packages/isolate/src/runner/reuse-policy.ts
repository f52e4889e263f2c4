import type { EngineJob } from "@fnq/protocol/plain";
import { LRUCache } from "lru-cache";
import type { TrialEnd } from "./trial.ts";

/** Freezing a context costs about as much as this many fresh ones. */
const EARNED_AFTER = 8;
/** A failure wastes microseconds, and often comes from one run's data. A long try wastes far more. */
const AVOID_MS = { failed: 100, "too long": 60_000 };

const keyOf = ({ tenant, source }: EngineJob): string => `${tenant} ${source}`;

/** Decides when a reused context is worth trying. It affects speed only. */
export class ReusePolicy {
  /** For each tenant, how many runs in a row have found a warm isolate and could have been reused. */
  readonly #streaks = new LRUCache<string, number>({ maxSize: 10_000, sizeCalculation: () => 1 });
  readonly #avoided = new LRUCache<string, true>({
    maxSize: 4_000_000,
    sizeCalculation: (_, key) => key.length,
    ttl: 1,
  });

  shouldTry(job: EngineJob): boolean {
    if (job.reusableSource === undefined || (this.#streaks.get(job.tenant) ?? 0) < EARNED_AFTER) return false;
    return this.#avoided.size === 0 || this.#avoided.get(keyOf(job)) === undefined;
  }

  /** A tenant whose isolates do not last until its next run would pay for a freeze each time. */
  ranFresh({ tenant, reusableSource }: EngineJob, warm: boolean): void {
    if (reusableSource !== undefined) this.#streaks.set(tenant, warm ? (this.#streaks.get(tenant) ?? 0) + 1 : 0);
  }

  tried(job: EngineJob, end: TrialEnd, warm: boolean): void {
    if (!warm || end === "too long") this.#streaks.delete(job.tenant);
    if (end === "failed" || end === "too long") this.#avoided.set(keyOf(job), true, { ttl: AVOID_MS[end] });
  }
}
