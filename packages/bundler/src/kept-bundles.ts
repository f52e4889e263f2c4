import { Budget } from "@fnq/budget";
import type { Bundle } from "@fnq/engine";

interface Kept {
  bundle: Bundle;
  /** The one that loaded it. */
  tenant: string;
  bytes: number;
}

/** What an entry is charged beside its text, which also bounds their number. */
const ENTRY_BYTES = 16 * 1024;

/**
 * The bundles that a worker has in memory. When there are too many, the tenant that has loaded most gives up the one
 * that has gone unused for longest, so a tenant that tries a thousand sets does not push out another's one.
 */
export class KeptBundles {
  /** The longest unused comes first. */
  readonly #entries = new Map<string, Kept>();
  readonly #budget: Budget;

  constructor(maxBytes: number) {
    this.#budget = new Budget(maxBytes);
  }

  get(key: string): Bundle | undefined {
    const kept = this.#entries.get(key);
    if (kept && this.#entries.delete(key)) this.#entries.set(key, kept);
    return kept?.bundle;
  }

  add(key: string, bundle: Bundle, tenant: string): void {
    if (this.#entries.has(key)) return;
    const budget = this.#budget;
    const bytes = ENTRY_BYTES + key.length + bundle.source.length;
    this.#entries.set(key, { bundle, tenant, bytes });
    budget.take(tenant, bytes);
    while (budget.used > budget.limit) {
      const largest = budget.largestTenant();
      const [oldest, kept] = this.#entries.entries().find(([, entry]) => entry.tenant === largest) as [string, Kept];
      this.#entries.delete(oldest);
      budget.release(kept.tenant, kept.bytes);
    }
  }
}
