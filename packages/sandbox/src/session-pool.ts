import type { Stop } from "@fnq/engine";
import { type PackageSet, SandboxFailure, type SandboxObserver, type SandboxSettings, unavailable } from "./options.ts";
import type { Provider, Sandbox } from "./provider.ts";

export interface Need {
  tenant: string;
  packages: PackageSet;
  timeoutMs: number;
  stop: Stop;
  /** Called if the run has to wait. */
  delayed(): void;
}

/** One run's place in a session. */
export interface Lease {
  sandbox: Sandbox;
  release(): void;
}

/** A session that is open or opening. */
interface Slot {
  key: string;
  tenant: string;
  leases: number;
  opening: AbortController;
  opened: Promise<Sandbox>;
  sandbox?: Sandbox;
  idleTimer?: NodeJS.Timeout;
}

interface Waiter {
  need: Need;
  key: string;
  admit(slot: Slot | SandboxFailure): void;
}

const CLOSING = "the worker is stopping.";

/** Keeps sessions warm, each for one tenant and one set of packages, and shares them out among runs. */
export class SessionPool {
  readonly #provider: Provider;
  readonly #settings: SandboxSettings;
  readonly #observer: SandboxObserver;
  /** The least recently used first. */
  readonly #slots = new Set<Slot>();
  readonly #waiters = new Set<Waiter>();
  readonly #closing = new Set<Promise<void>>();
  #closed = false;

  constructor(provider: Provider, settings: SandboxSettings, observer: SandboxObserver) {
    this.#provider = provider;
    this.#settings = settings;
    this.#observer = observer;
  }

  /** Resolves to nothing if the run is stopped first. Rejects with a {@link SandboxFailure}. */
  async lease(need: Need): Promise<Lease | undefined> {
    if (this.#closed) throw unavailable(CLOSING);
    const key = JSON.stringify([need.tenant, need.packages]);
    const slot = this.#take(key, need) ?? (await this.#waitForPlace(key, need));
    if (!slot) return undefined;
    const release = (): void => this.#release(slot);
    const start = slot.sandbox ? "warm" : "cold";
    try {
      const pending = slot.sandbox ? slot.sandbox.confirm?.() : slot.opened;
      if (pending) {
        need.delayed();
        await Promise.race([pending, new Promise((resolve) => need.stop.listen(resolve))]);
      }
    } catch (error) {
      release();
      throw SandboxFailure.from(error);
    }
    if (need.stop.reason || !slot.sandbox) return void release();
    this.#observer.sandboxRunPlaced?.(this.#provider.name, start);
    return { sandbox: slot.sandbox, release };
  }

  async close(): Promise<void> {
    this.#closed = true;
    for (const waiter of this.#waiters) waiter.admit(unavailable(CLOSING));
    for (const slot of this.#slots) this.#discard(slot);
    await Promise.all(this.#closing);
    await this.#provider.close();
  }

  #take(key: string, need: Need): Slot | undefined {
    const { SANDBOX_SESSION_RUNS, SANDBOX_MAX_SESSIONS } = this.#settings;
    const slots = [...this.#slots];
    const busy = slots.filter(({ tenant, leases }) => tenant === need.tenant && leases > 0).length;
    const mayTakeAnother = busy < Math.ceil(SANDBOX_MAX_SESSIONS / 2);
    const endsAt = Date.now() + need.timeoutMs;
    const fits = (slot: Slot): boolean =>
      slot.key === key &&
      (slot.leases === 0 ? mayTakeAnother : slot.leases < SANDBOX_SESSION_RUNS) &&
      (!slot.sandbox || (slot.sandbox.session.alive && slot.sandbox.expiresAt >= endsAt));

    // The latest used, so that the others can fall idle.
    let slot = slots.findLast(fits);
    if (!slot && mayTakeAnother && (slots.length < SANDBOX_MAX_SESSIONS || this.#discardIdle())) {
      slot = this.#open(key, need);
    }
    if (!slot) return undefined;
    slot.leases++;
    clearTimeout(slot.idleTimer);
    this.#slots.delete(slot);
    this.#slots.add(slot);
    return slot;
  }

  #waitForPlace(key: string, need: Need): Promise<Slot | undefined> {
    need.delayed();
    const { SANDBOX_WAIT_MS } = this.#settings;
    return new Promise((resolve, reject) => {
      const admit = (outcome: Slot | SandboxFailure | undefined): void => {
        clearTimeout(timer);
        this.#waiters.delete(waiter);
        if (outcome instanceof SandboxFailure) reject(outcome);
        else resolve(outcome);
      };
      const waiter = { need, key, admit };
      const full = `every session stayed full for ${SANDBOX_WAIT_MS} ms (SANDBOX_WAIT_MS, SANDBOX_MAX_SESSIONS).`;
      const timer = setTimeout(() => admit(unavailable(full)), SANDBOX_WAIT_MS);
      this.#waiters.add(waiter);
      need.stop.listen(() => admit(undefined));
    });
  }

  /** The tenant with the fewest runs in sessions goes first, and otherwise the run that has waited longest. */
  #admitWaiters(): void {
    if (this.#waiters.size === 0) return;
    const runs = new Map<string, number>();
    for (const { tenant, leases } of this.#slots) runs.set(tenant, (runs.get(tenant) ?? 0) + leases);
    const load = ({ need }: Waiter): number => runs.get(need.tenant) ?? 0;
    const full = new Set<string>();
    for (const waiter of [...this.#waiters].sort((a, b) => load(a) - load(b))) {
      const slot = full.has(waiter.key) ? undefined : this.#take(waiter.key, waiter.need);
      if (slot) waiter.admit(slot);
      else full.add(waiter.key);
    }
  }

  #open(key: string, { tenant, packages }: Need): Slot {
    const opening = new AbortController();
    const opened = this.#provider.open(packages, { signal: opening.signal, makeRoom: () => void this.#discardIdle() });
    const slot: Slot = { key, tenant, leases: 0, opening, opened };
    void opened
      .then(
        (sandbox) => {
          slot.sandbox = sandbox;
          this.#reportCount();
          return sandbox.session.ended;
        },
        (error: unknown) => {
          const { code, message } = SandboxFailure.from(error);
          return code === "sandbox_unavailable" ? message : undefined;
        },
      )
      .then((reason) => {
        if (reason && this.#slots.has(slot)) this.#observer.sessionFailed?.(this.#provider.name, reason);
        this.#discard(slot);
        this.#admitWaiters();
      });
    return slot;
  }

  #release(slot: Slot): void {
    if (--slot.leases === 0 && this.#slots.has(slot)) {
      const { SANDBOX_IDLE_MS, SANDBOX_INSTALL_TIMEOUT_MS } = this.#settings;
      // An install that its runs have left is let finish, for the next.
      const left = slot.sandbox ? slot.sandbox.expiresAt - Date.now() : Infinity;
      const idleMs = Math.min(Math.max(SANDBOX_IDLE_MS, slot.sandbox ? 0 : SANDBOX_INSTALL_TIMEOUT_MS), left);
      slot.idleTimer = setTimeout(() => this.#discard(slot), Math.max(idleMs, 0)).unref();
    }
    this.#admitWaiters();
  }

  #discardIdle(): boolean {
    const idle = this.#slots.values().find(({ leases }) => leases === 0);
    if (idle) this.#discard(idle);
    return idle !== undefined;
  }

  #discard(slot: Slot): void {
    if (!this.#slots.delete(slot)) return;
    clearTimeout(slot.idleTimer);
    slot.opening.abort();
    if (slot.sandbox) this.#reportCount();
    const closing = slot.opened.then(
      (sandbox) => sandbox.close(),
      () => {},
    );
    this.#closing.add(closing);
    void closing.then(() => this.#closing.delete(closing));
  }

  #reportCount(): void {
    this.#observer.sessionsChanged?.(this.#provider.name, [...this.#slots].filter(({ sandbox }) => sandbox).length);
  }
}
