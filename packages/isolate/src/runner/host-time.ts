const PERIOD_MS = 1000;
const MOST_MS = 300;

/** How much of the main thread each tenant's calls take. They cannot be interrupted, and every run needs that thread. */
export class HostTime {
  readonly #spentMs = new Map<string, number>();
  #since = 0;

  /** True when this call takes the tenant past its share, which happens at most once in a period. */
  charge(tenant: string, startedAt: number, endedAt: number): boolean {
    if (startedAt - this.#since > PERIOD_MS) {
      this.#since = startedAt;
      this.#spentMs.clear();
    }
    const before = this.#spentMs.get(tenant) ?? 0;
    const after = before + endedAt - startedAt;
    this.#spentMs.set(tenant, after);
    return before <= MOST_MS && after > MOST_MS;
  }
}
