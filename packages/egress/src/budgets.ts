import { Budget } from "@fnq/budget";
import { MiB } from "@fnq/protocol";

/** Gives back what was taken. Calling it again does nothing. */
export type Release = () => void;

export interface EgressUsage {
  connections: number;
  /** Requests and sockets that are waiting for one of their tenant's connections. */
  waiting: number;
  bytes: number;
}

/**
 * What the worker holds for its tenants' traffic, shared out by the rule of {@link Budget}.
 *
 * A *connection* is held from the lookup of a name until the response has arrived, or a sandbox's socket has closed.
 * A tenant with none to spare waits. *Bytes* are for requests, decoders and responses that are left unread. The worker
 * has those already when it comes to count them, so waiting would not help, and a tenant with no room is refused.
 */
export class EgressBudgets {
  readonly #connections: Budget;
  readonly #bytes: Budget;
  readonly #onRefused: () => void;
  /** For each tenant that waits, in order of arrival. */
  readonly #waiting = new Map<string, Set<() => void>>();

  constructor(maxConnections: number, maxBytes: number, onRefused: () => void) {
    this.#connections = new Budget(maxConnections);
    this.#bytes = new Budget(maxBytes);
    this.#onRefused = onRefused;
  }

  get usage(): EgressUsage {
    const waiting = this.#waiting.values().reduce((sum, queue) => sum + queue.size, 0);
    return { connections: this.#connections.used, waiting, bytes: this.#bytes.used };
  }

  /** Undefined when the tenant would have to wait. */
  tryConnection(tenant: string): Release | undefined {
    const isFree = !this.#waiting.has(tenant) && this.#connections.hasRoom(tenant, 1);
    return isFree ? this.#take(this.#connections, tenant, 1) : undefined;
  }

  async connection(tenant: string, signal?: AbortSignal): Promise<Release> {
    signal?.throwIfAborted();
    return this.tryConnection(tenant) ?? this.#queue(tenant, signal);
  }

  /** Throws a RangeError when the tenant has no room. `what` starts its message. */
  bytes(tenant: string, amount: number, what: string): Release {
    // Even an empty budget does not go to one tenant, as the others would then be refused.
    const share = Math.min(this.#bytes.share, this.#bytes.limit / 2);
    const held = this.#bytes.heldBy(tenant);
    if (held + amount <= share) return this.#take(this.#bytes, tenant, amount);
    this.#onRefused();
    const mb = (bytes: number): string => `${(bytes / MiB).toFixed(1)} MB`;
    throw new RangeError(
      `${what} needs ${mb(amount)} of the worker's memory. This tenant's open requests hold ${mb(held)}, and may ` +
        `hold ${mb(share)} at present (EGRESS_MEMORY_MB). Make smaller requests, or fewer at once.`,
    );
  }

  #queue(tenant: string, signal: AbortSignal | undefined): Promise<Release> {
    const { promise, resolve, reject } = Promise.withResolvers<Release>();
    const queue = this.#waiting.get(tenant) ?? new Set();
    const leave = (): void => {
      signal?.removeEventListener("abort", abort);
      queue.delete(admit);
      if (queue.size === 0) this.#waiting.delete(tenant);
    };
    const admit = (): void => {
      leave();
      resolve(this.#take(this.#connections, tenant, 1));
    };
    const abort = (): void => {
      leave();
      reject(signal?.reason);
    };
    this.#waiting.set(tenant, queue.add(admit));
    signal?.addEventListener("abort", abort);
    return promise;
  }

  #take(budget: Budget, tenant: string, amount: number): Release {
    budget.take(tenant, amount);
    let isHeld = true;
    return () => {
      if (!isHeld) return;
      isHeld = false;
      budget.release(tenant, amount);
      if (budget === this.#connections) this.#admitWaiting();
    };
  }

  #admitWaiting(): void {
    for (const [tenant, queue] of this.#waiting) {
      for (const admit of queue) {
        if (!this.#connections.hasRoom(tenant, 1)) break;
        admit();
      }
    }
  }
}
