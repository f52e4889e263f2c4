import { LRUCache } from "lru-cache";

/** About a minute of a busy worker's runs, which is longer than a replica lags. */
const REMEMBERED = 100_000;

const claimNumber = (lease: string): number => Number(lease.slice(lease.lastIndexOf("/") + 1));

/**
 * The runs that have called out from this worker. Redis records that too, but one that has been restored from a
 * snapshot has forgotten the last of it, and would have such a run repeated.
 */
export class CallOuts {
  /** The latest claim of which a run has been forgotten here. */
  #forgottenClaim = 0;
  readonly #claims = new LRUCache<string, number>({
    maxSize: REMEMBERED,
    sizeCalculation: () => 1,
    dispose: (claim, _, why) =>
      void (why === "evict" && (this.#forgottenClaim = Math.max(this.#forgottenClaim, claim))),
  });

  add(id: string, lease: string): void {
    this.#claims.set(id, claimNumber(lease));
  }

  mayHaveCalledOut(id: string, lease: string): boolean {
    return this.#claims.has(id) || claimNumber(lease) <= this.#forgottenClaim;
  }
}
