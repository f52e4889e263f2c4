// Key derivation and compression run on Node's thread pool, which serves calls in their order of arrival and cannot
// interrupt one. A few minute-long calls would fill it, and everybody's `gzipSync("hello")` would wait behind them. So
// the pool is large, calls wait here by tenant, and most of the threads go only to tenants that have none. A call that
// can take much memory, such as one that decompresses, also waits until that much is set aside for it.
import { Budget } from "@fnq/budget";
import { MiB } from "@fnq/protocol";
import { SLOW_CALL_THREADS } from "../launch.ts";
import { TenantLines } from "./tenant-lines.ts";

/** A runner stands for about one core, so more would finish no sooner, and would take that core from other tenants. */
const MOST_PER_TENANT = 2;
/** With this many in use, a tenant gets one thread at a time. */
const CROWDED = SLOW_CALL_THREADS / 4;
/** The number of threads is bound enough for calls that take less. */
const SMALL_BYTES = 2 * MiB;

interface HostCall {
  tenant: string;
  bytes: number;
  start(): void;
}

/** Shares a runner's thread pool between its tenants. */
export class SlowCallThreads {
  readonly #lines = new TenantLines<HostCall>();
  readonly #threads = new Budget(SLOW_CALL_THREADS);
  readonly #memory: Budget;

  constructor(memoryBytes: number) {
    this.#memory = new Budget(memoryBytes);
  }

  get waiting(): number {
    return this.#lines.size;
  }

  /** Does `work`, which may take `bytes`, once the tenant may have a thread and that memory. */
  async use<Result>(tenant: string, bytes: number, work: () => Promise<Result>): Promise<Result> {
    const { promise: started, resolve: start } = Promise.withResolvers<void>();
    const call = { tenant, bytes: bytes > SMALL_BYTES ? bytes : 0, start };
    this.#lines.add(tenant, call);
    this.#startNext();
    try {
      await started;
      return await work();
    } finally {
      this.#threads.release(tenant, 1);
      this.#memory.release(tenant, call.bytes);
      this.#startNext();
    }
  }

  readonly #mayStart = ({ tenant, bytes }: HostCall): boolean => {
    const [threads, memory] = [this.#threads, this.#memory];
    if (threads.heldBy(tenant) >= (threads.used < CROWDED ? MOST_PER_TENANT : 1)) return false;
    if (bytes === 0 || memory.hasRoom(tenant, bytes)) return true;
    return memory.heldBy(tenant) === 0 && memory.used + bytes <= memory.limit;
  };

  #startNext(): void {
    while (this.#threads.used < SLOW_CALL_THREADS) {
      const call = this.#lines.takeNext(this.#mayStart);
      if (!call) return;
      this.#threads.take(call.tenant, 1);
      this.#memory.take(call.tenant, call.bytes);
      call.start();
    }
  }
}
