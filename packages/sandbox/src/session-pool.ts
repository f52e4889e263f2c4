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

/** Room for one run in a session. */
export interface Reservation {
  sandbox: Sandbox;
  release(): void;
}

/** A session that is open or opening. */
interface PooledSession {
  key: string;
  tenant: string;
  runs: number;
  opening: AbortController;
  opened: Promise<Sandbox>;
  sandbox?: Sandbox;
  idleTimer?: NodeJS.Timeout;
}

interface Waiter {
  need: Need;
  key: string;
  admit(pooled: PooledSession | SandboxFailure): void;
}

const CLOSING = "the worker is stopping.";

/** Keeps sessions warm, each for one tenant and one set of packages, and shares them out among runs. */
export class SessionPool {
  readonly #provider: Provider;
  readonly #settings: SandboxSettings;
  readonly #observer: SandboxObserver;
  /** The least recently used first. */
  readonly #sessions = new Set<PooledSession>();
  readonly #waiters = new Set<Waiter>();
  readonly #closing = new Set<Promise<void>>();
  #closed = false;

  constructor(provider: Provider, settings: SandboxSettings, observer: SandboxObserver) {
    this.#provider = provider;
    this.#settings = settings;
    this.#observer = observer;
  }

  /** Resolves to nothing if the run is stopped first. Rejects with a {@link SandboxFailure}. */
  async reserve(need: Need): Promise<Reservation | undefined> {
    if (this.#closed) throw unavailable(CLOSING);
    const key = JSON.stringify([need.tenant, need.packages]);
    const pooled = this.#take(key, need) ?? (await this.#waitForRoom(key, need));
    if (!pooled) return undefined;
    const release = (): void => this.#release(pooled);
    const start = pooled.sandbox ? "warm" : "cold";
    try {
      const pending = pooled.sandbox ? pooled.sandbox.confirm?.() : pooled.opened;
      if (pending) {
        need.delayed();
        await Promise.race([pending, new Promise((resolve) => need.stop.listen(resolve))]);
      }
    } catch (error) {
      release();
      throw SandboxFailure.from(error);
    }
    if (need.stop.reason || !pooled.sandbox) return void release();
    this.#observer.sandboxRunPlaced?.(this.#provider.name, start);
    return { sandbox: pooled.sandbox, release };
  }

  async close(): Promise<void> {
    this.#closed = true;
    for (const waiter of this.#waiters) waiter.admit(unavailable(CLOSING));
    for (const pooled of this.#sessions) this.#discard(pooled);
    await Promise.all(this.#closing);
    await this.#provider.close();
  }

  #take(key: string, need: Need): PooledSession | undefined {
    const { SANDBOX_SESSION_RUNS, SANDBOX_MAX_SESSIONS } = this.#settings;
    const sessions = [...this.#sessions];
    const busy = sessions.filter(({ tenant, runs }) => tenant === need.tenant && runs > 0).length;
    const mayTakeAnother = busy < Math.ceil(SANDBOX_MAX_SESSIONS / 2);
    const endsAt = Date.now() + need.timeoutMs;
    const fits = (pooled: PooledSession): boolean =>
      pooled.key === key &&
      (pooled.runs === 0 ? mayTakeAnother : pooled.runs < SANDBOX_SESSION_RUNS) &&
      (!pooled.sandbox || (pooled.sandbox.session.alive && pooled.sandbox.expiresAt >= endsAt));

    // The latest used, so that the others can fall idle.
    let pooled = sessions.findLast(fits);
    if (!pooled && mayTakeAnother && (sessions.length < SANDBOX_MAX_SESSIONS || this.#discardIdle())) {
      pooled = this.#open(key, need);
    }
    if (!pooled) return undefined;
    pooled.runs++;
    clearTimeout(pooled.idleTimer);
    this.#sessions.delete(pooled);
    this.#sessions.add(pooled);
    return pooled;
  }

  #waitForRoom(key: string, need: Need): Promise<PooledSession | undefined> {
    need.delayed();
    const { SANDBOX_WAIT_MS } = this.#settings;
    return new Promise((resolve, reject) => {
      const admit = (outcome: PooledSession | SandboxFailure | undefined): void => {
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
    const counts = new Map<string, number>();
    for (const { tenant, runs } of this.#sessions) counts.set(tenant, (counts.get(tenant) ?? 0) + runs);
    const load = ({ need }: Waiter): number => counts.get(need.tenant) ?? 0;
    const full = new Set<string>();
    for (const waiter of [...this.#waiters].sort((a, b) => load(a) - load(b))) {
      const pooled = full.has(waiter.key) ? undefined : this.#take(waiter.key, waiter.need);
      if (pooled) waiter.admit(pooled);
      else full.add(waiter.key);
    }
  }

  #open(key: string, { tenant, packages }: Need): PooledSession {
    const opening = new AbortController();
    const opened = this.#provider.open(packages, { signal: opening.signal, makeRoom: () => void this.#discardIdle() });
    const pooled: PooledSession = { key, tenant, runs: 0, opening, opened };
    void opened
      .then(
        (sandbox) => {
          pooled.sandbox = sandbox;
          this.#reportCount();
          return sandbox.session.ended;
        },
        (error: unknown) => {
          const { code, message } = SandboxFailure.from(error);
          return code === "sandbox_unavailable" ? message : undefined;
        },
      )
      .then((reason) => {
        if (reason && this.#sessions.has(pooled)) this.#observer.sessionFailed?.(this.#provider.name, reason);
        this.#discard(pooled);
        this.#admitWaiters();
      });
    return pooled;
  }

  #release(pooled: PooledSession): void {
    if (--pooled.runs === 0 && this.#sessions.has(pooled)) {
      const { SANDBOX_IDLE_MS, SANDBOX_INSTALL_TIMEOUT_MS } = this.#settings;
      // An install that its runs have left is let finish, for the next.
      const left = pooled.sandbox ? pooled.sandbox.expiresAt - Date.now() : Infinity;
      const idleMs = Math.min(Math.max(SANDBOX_IDLE_MS, pooled.sandbox ? 0 : SANDBOX_INSTALL_TIMEOUT_MS), left);
      pooled.idleTimer = setTimeout(() => this.#discard(pooled), Math.max(idleMs, 0)).unref();
    }
    this.#admitWaiters();
  }

  #discardIdle(): boolean {
    const idle = this.#sessions.values().find(({ runs }) => runs === 0);
    if (idle) this.#discard(idle);
    return idle !== undefined;
  }

  #discard(pooled: PooledSession): void {
    if (!this.#sessions.delete(pooled)) return;
    clearTimeout(pooled.idleTimer);
    pooled.opening.abort();
    if (pooled.sandbox) this.#reportCount();
    const closing = pooled.opened.then(
      (sandbox) => sandbox.close(),
      () => {},
    );
    this.#closing.add(closing);
    void closing.then(() => this.#closing.delete(closing));
  }

  #reportCount(): void {
    this.#observer.sessionsChanged?.(this.#provider.name, [...this.#sessions].filter(({ sandbox }) => sandbox).length);
  }
}
