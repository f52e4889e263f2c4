// Key derivation and compression run on Node's thread pool, which serves calls in their order of arrival and cannot
// interrupt one. A few minute-long calls would fill it, and everybody's `gzipSync("hello")` would wait behind them. So
// the pool is large, calls wait here by tenant, and most of the threads go only to tenants that have none.
import { SLOW_CALL_THREADS } from "../launch.ts";
import { TenantLines } from "./tenant-lines.ts";

/** A runner stands for about one core, so more would finish no sooner. */
const MOST_PER_TENANT = 4;
/** With this many in use, a tenant gets one thread at a time. */
const CROWDED = SLOW_CALL_THREADS / 8;

/** Shares a runner's thread pool between its tenants. */
export class SlowCallThreads {
  readonly #lines = new TenantLines<{ tenant: string; start(): void }>();
  readonly #byTenant = new Map<string, number>();
  #inUse = 0;

  get waiting(): number {
    return this.#lines.size;
  }

  /** Does `work` once the tenant may have a thread. */
  async use<Result>(tenant: string, work: () => Promise<Result>): Promise<Result> {
    await new Promise<void>((start) => {
      this.#lines.add(tenant, { tenant, start });
      this.#startNext();
    });
    try {
      return await work();
    } finally {
      this.#count(tenant, -1);
      this.#startNext();
    }
  }

  #startNext(): void {
    while (this.#inUse < SLOW_CALL_THREADS) {
      const most = this.#inUse < CROWDED ? MOST_PER_TENANT : 1;
      const call = this.#lines.takeNext(({ tenant }) => (this.#byTenant.get(tenant) ?? 0) < most);
      if (!call) return;
      this.#count(call.tenant, 1);
      call.start();
    }
  }

  #count(tenant: string, change: number): void {
    const held = (this.#byTenant.get(tenant) ?? 0) + change;
    if (held === 0) this.#byTenant.delete(tenant);
    else this.#byTenant.set(tenant, held);
    this.#inUse += change;
  }
}
