/** The part of a budget that is kept for tenants that hold almost nothing. */
const RESERVE = 1 / 8;
/** What counts as almost nothing. */
const SMALL_SHARE = 1 / 256;

/**
 * Something scarce, such as bytes or sockets, that tenants share.
 *
 * A fixed share for each tenant would waste most of a budget, and enough tenants would still fill it. Here a
 * tenant may hold as much as is still free. One heavy tenant therefore settles at about half of the budget, two at a
 * third each, and so on, which always leaves room for the next. The last eighth goes only to tenants that hold almost
 * nothing. The queue's scripts apply the same rule to Redis's memory.
 */
export class Budget {
  readonly limit: number;
  readonly #held = new Map<string, number>();
  #used = 0;

  constructor(limit: number) {
    this.limit = limit;
  }

  get used(): number {
    return this.#used;
  }

  heldBy(tenant: string): number {
    return this.#held.get(tenant) ?? 0;
  }

  /** The most that any one tenant may hold at this moment. */
  get share(): number {
    const free = this.limit - this.#used;
    return Math.max(free - this.limit * RESERVE, Math.min(free, this.limit * SMALL_SHARE), 0);
  }

  /** An empty budget has room for anything, or something larger than a share would wait for ever. */
  hasRoom(tenant: string, amount: number): boolean {
    return this.#used === 0 || this.heldBy(tenant) + amount <= this.share;
  }

  /** Records what a tenant has taken, whether or not there was room. Amounts are whole numbers. */
  take(tenant: string, amount: number): void {
    const held = this.heldBy(tenant) + amount;
    if (held === 0) this.#held.delete(tenant);
    else this.#held.set(tenant, held);
    this.#used += amount;
  }

  release(tenant: string, amount: number): void {
    this.take(tenant, -amount);
  }

  /** The tenant that gives way when the budget has been overrun. */
  largestTenant(): string | undefined {
    let [largest, most]: [string | undefined, number] = [undefined, 0];
    for (const [tenant, held] of this.#held) if (held > most) [largest, most] = [tenant, held];
    return largest;
  }
}
