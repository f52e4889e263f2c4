import type { GuestLimits } from "@fnq/engine";
import type { ContextKind } from "@fnq/guest/channel";
import { MiB } from "@fnq/protocol";
import type { GuestScript } from "./guest-script.ts";
import { WarmIsolate } from "./warm-isolate.ts";

const IDLE_MS = 5 * 60_000;
const LEAST_SHARE_BYTES = 2 * MiB;
/** Past these, a new isolate costs less than collecting the garbage of a large input or result, even with a freeze. */
const MOST_BYTES = { fresh: 40 * MiB, frozen: 64 * MiB };

/** With more tenants than fit, keeping every newcomer would evict each isolate just before its next use. */
const ADMIT_ONE_IN = 16;
/** A context takes memory, and most of a crowd of idle isolates will not be needed soon. */
const PREPARED_PER_OWNER = 4;

export interface PoolOwner {
  isolatesInUse(): number;
  /** No run is waiting for the main thread. */
  hasTime(): boolean;
}

/** The idle isolates of one runner. Each stays with the tenant that first used it, and keeps its memory limit. */
export class IsolatePool {
  readonly #guest: GuestScript;
  readonly #limits: GuestLimits;
  readonly #maxIdleBytes: number;
  readonly #byOwner = new Map<string, WarmIsolate[]>();
  /** The longest idle comes first. */
  readonly #idle = new Map<WarmIsolate, { bytes: number; since: number }>();
  #idleBytes = 0;
  #turnedAway = 0;
  readonly #owner: PoolOwner;

  constructor(guest: GuestScript, limits: GuestLimits, maxIdleBytes: number, owner: PoolOwner) {
    this.#owner = owner;
    this.#guest = guest;
    this.#limits = limits;
    this.#maxIdleBytes = maxIdleBytes;
    setInterval(() => this.#evictWhile((since) => performance.now() - since > IDLE_MS), IDLE_MS / 10).unref();
  }

  get idleBytes(): number {
    return this.#idleBytes;
  }

  take(tenant: string, kind: ContextKind, memoryMb: number): WarmIsolate {
    const owner = `${kind} ${memoryMb} ${tenant}`;
    const warm = this.#byOwner.get(owner)?.at(-1);
    if (!warm) return new WarmIsolate({ owner, kind, memoryMb, limits: this.#limits, guest: this.#guest });
    this.#remove(warm);
    return warm;
  }

  giveBack(isolate: WarmIsolate): void {
    const withGarbage = isolate.heapBytes();
    if (this.#isSpent(isolate, withGarbage) || !this.#admits(isolate, withGarbage)) return isolate.dispose();
    isolate.collectIfDue();
    const bytes = isolate.heapBytes();

    const siblings = this.#byOwner.get(isolate.owner) ?? [];
    this.#byOwner.set(isolate.owner, siblings);
    siblings.push(isolate);
    this.#idle.set(isolate, { bytes, since: performance.now() });
    this.#idleBytes += bytes;
    this.#evictWhile(() => this.#idleBytes > this.#maxIdleBytes);
    if (siblings.length <= PREPARED_PER_OWNER && !isolate.prepared) this.#prepareSoon(isolate);
  }

  clear(): void {
    this.#evictWhile(() => true);
  }

  /** An isolate goes at its share of the pool's memory. Other tenants' idle ones do not count: those are evicted instead. */
  #isSpent({ owner, kind, memoryMb }: WarmIsolate, bytes: number): boolean {
    const share = this.#maxIdleBytes / ((this.#byOwner.get(owner)?.length ?? 0) + this.#owner.isolatesInUse());
    const most = Math.min(kind === "fresh" ? MOST_BYTES.fresh : MOST_BYTES.frozen, (memoryMb * MiB) / 2);
    return bytes > Math.min(Math.max(share, LEAST_SHARE_BYTES), most);
  }

  #admits({ runs, kind }: WarmIsolate, bytes: number): boolean {
    const isFull = this.#idleBytes + bytes > this.#maxIdleBytes;
    const isNewcomer = runs === 1 && kind !== "reused";
    return !isFull || !isNewcomer || ++this.#turnedAway % ADMIT_ONE_IN === 0;
  }

  /** After the outcome has been sent, and only if no run needs the isolate, or the thread, by then. */
  #prepareSoon(isolate: WarmIsolate): void {
    setImmediate(() => this.#idle.has(isolate) && this.#owner.hasTime() && isolate.prepare());
  }

  #evictWhile(condition: (since: number) => boolean): void {
    for (const [isolate, { since }] of this.#idle) {
      if (!condition(since)) return;
      this.#remove(isolate);
      isolate.dispose();
    }
  }

  #remove(isolate: WarmIsolate): void {
    this.#idleBytes -= this.#idle.get(isolate)?.bytes ?? 0;
    this.#idle.delete(isolate);
    const siblings = this.#byOwner.get(isolate.owner) ?? [];
    siblings.splice(siblings.lastIndexOf(isolate), 1);
    if (siblings.length === 0) this.#byOwner.delete(isolate.owner);
  }
}
