import type { Budget } from "@fnq/budget";
import type { Declined, Stop } from "@fnq/engine";
import { MiB } from "@fnq/protocol";
import { type Charge, MemoryLedger } from "./memory-ledger.ts";
import { type PackageSet, SandboxFailure, type SandboxObserver, type SandboxSettings, unavailable } from "./options.ts";
import type { Provider, Sandbox } from "./provider.ts";
import { isDeclined, WaitingRuns, waitToStart } from "./waiting-runs.ts";

export interface Need {
  tenant: string;
  packages: PackageSet;
  /** The limit of the session that it needs. */
  memoryMb: number;
  timeoutMs: number;
  /** Absent for a run that cannot be declined. */
  startBy?: number;
  stop: Stop;
  /** Called if the run has to wait. */
  delayed(): void;
}

/** Room for one run in a session. */
export interface Reservation {
  sandbox: Sandbox;
  memory: Charge;
  release(): void;
}

/** A session that is open or opening. */
interface PooledSession {
  key: string;
  tenant: string;
  /** What it takes besides its runs. */
  memory: Charge;
  /** The memory of each run that has room in it. */
  runs: Set<Charge>;
  opening: AbortController;
  opened: Promise<Sandbox>;
  sandbox?: Sandbox;
  idleTimer?: NodeJS.Timeout;
}

interface Room {
  pooled: PooledSession;
  memory: Charge;
}

/** What is charged until the router has measured: about what an idle session and a small run take. */
const SESSION_BYTES = 48 * MiB;
const RUN_BYTES = 12 * MiB;
/** In a session with a machine of its own, each run counts as at least this, so that it has some room to grow. */
const MACHINE_BYTES_PER_RUN = 48 * MiB;

/** Keeps sessions warm, each for one tenant and one set of packages, and shares them and their memory among runs. */
export class SessionPool {
  readonly #provider: Provider;
  readonly #settings: SandboxSettings;
  readonly #observer: SandboxObserver;
  readonly #ledger: MemoryLedger;
  /** The least recently used first. */
  readonly #sessions = new Set<PooledSession>();
  readonly #waiting = new WaitingRuns<Room>((tenant) => this.#runsOf(tenant));
  readonly #closing = new Set<Promise<void>>();
  #closed = false;

  constructor(provider: Provider, memory: Budget, settings: SandboxSettings, observer: SandboxObserver) {
    this.#provider = provider;
    this.#settings = settings;
    this.#observer = observer;
    this.#ledger = new MemoryLedger(memory, () => this.#discardIdle());
  }

  /** Resolves to nothing if the run is stopped first. Rejects with a {@link SandboxFailure}. */
  async reserve(need: Need): Promise<Reservation | Declined | undefined> {
    const room = this.#closed ? undefined : await this.#findRoom(need);
    if (this.#closed) throw unavailable("the worker is stopping.");
    if (!room || isDeclined(room)) return room;
    const { pooled, memory } = room;
    const release = (): void => this.#release(room);
    const start = pooled.sandbox ? "warm" : "cold";
    try {
      const pending = pooled.sandbox ? pooled.sandbox.confirm?.() : pooled.opened;
      const declined = pending && (await waitToStart(pending, need));
      if (declined || need.stop.reason || !pooled.sandbox) {
        release();
        return declined;
      }
    } catch (error) {
      release();
      throw SandboxFailure.from(error);
    }
    this.#observer.sandboxRunPlaced?.(this.#provider.name, start);
    return { sandbox: pooled.sandbox, memory, release };
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#waiting.dismiss();
    this.#ledger.close();
    for (const pooled of this.#sessions) this.#discard(pooled);
    await Promise.all(this.#closing);
    await this.#provider.close();
  }

  async #findRoom(need: Need): Promise<Room | Declined | undefined> {
    const key = JSON.stringify([need.tenant, need.packages, need.memoryMb]);
    const room = this.#take(key, need);
    if (!isDeclined(room)) return room;
    need.delayed();
    return this.#waiting.wait(need, room, () => this.#take(key, need));
  }

  #take(key: string, need: Need): Room | Declined {
    const { SANDBOX_MAX_SESSIONS } = this.#settings;
    const sessions = [...this.#sessions];
    // As in a budget, a tenant may keep as many busy as are left for others: half alone, and fewer among several.
    const busy = sessions.filter(({ runs }) => runs.size > 0);
    const mayTakeAnother =
      busy.filter(({ tenant }) => tenant === need.tenant).length + busy.length < SANDBOX_MAX_SESSIONS;
    // The latest used, so that the others can fall idle.
    const found = sessions.findLast(
      (pooled) => pooled.key === key && (pooled.runs.size > 0 || mayTakeAnother) && this.#canHold(pooled, need),
    );
    if (!found && !mayTakeAnother) return { declined: "sandbox" };
    if (!this.#findMemory(need.tenant, found)) return { declined: "memory" };
    if (!found && this.#sessions.size >= SANDBOX_MAX_SESSIONS) this.#discardIdle();

    const pooled = found ?? this.#open(key, need);
    const memory = this.#ledger.charge(need.tenant, RUN_BYTES);
    pooled.runs.add(memory);
    clearTimeout(pooled.idleTimer);
    this.#sessions.delete(pooled);
    this.#sessions.add(pooled);
    return { pooled, memory };
  }

  #canHold({ sandbox, runs, memory }: PooledSession, { timeoutMs }: Need): boolean {
    if (sandbox && !(sandbox.session.alive && sandbox.expiresAt >= Date.now() + timeoutMs)) return false;
    const { machineBytes = Infinity } = this.#provider;
    const used = runs.values().reduce((sum, { bytes }) => sum + Math.max(bytes, MACHINE_BYTES_PER_RUN), memory.bytes);
    return (
      runs.size === 0 ||
      (runs.size < this.#settings.SANDBOX_SESSION_RUNS && used + MACHINE_BYTES_PER_RUN <= machineBytes)
    );
  }

  /** A tenant with runs going can give up only its own idle sessions. For its first, others give way too. */
  #findMemory(tenant: string, found: PooledSession | undefined): boolean {
    const bytes = RUN_BYTES + (found ? 0 : SESSION_BYTES);
    const isFirstRun = this.#runsOf(tenant) === 0;
    const mayGo = (pooled: PooledSession): boolean => pooled !== found && (isFirstRun || pooled.tenant === tenant);
    while (!this.#ledger.hasRoom(tenant, bytes, isFirstRun)) {
      if (!this.#discardIdle(mayGo) && !(isFirstRun && this.#ledger.endRunFor(tenant, bytes))) return false;
    }
    return true;
  }

  #runsOf(tenant: string): number {
    return this.#sessions.values().reduce((sum, pooled) => sum + (pooled.tenant === tenant ? pooled.runs.size : 0), 0);
  }

  #open(key: string, { tenant, packages, memoryMb }: Need): PooledSession {
    const opening = new AbortController();
    const memory = this.#ledger.charge(tenant, SESSION_BYTES);
    const opened = this.#provider.open(packages, {
      tenant,
      memoryMb,
      signal: opening.signal,
      makeRoom: () => void this.#discardIdle(),
      measured: memory.set,
      chargeInstall: () => this.#ledger.charge(tenant, RUN_BYTES),
    });
    const pooled: PooledSession = { key, tenant, memory, runs: new Set(), opening, opened };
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
        this.#waiting.admit();
      });
    return pooled;
  }

  #release({ pooled, memory }: Room): void {
    memory.release();
    pooled.runs.delete(memory);
    if (pooled.runs.size === 0 && this.#sessions.has(pooled)) {
      const { SANDBOX_IDLE_MS, SANDBOX_INSTALL_TIMEOUT_MS } = this.#settings;
      // An install that its runs have left is let finish, for the next.
      const left = pooled.sandbox ? pooled.sandbox.expiresAt - Date.now() : Infinity;
      const idleMs = Math.min(Math.max(SANDBOX_IDLE_MS, pooled.sandbox ? 0 : SANDBOX_INSTALL_TIMEOUT_MS), left);
      pooled.idleTimer = setTimeout(() => this.#discard(pooled), Math.max(idleMs, 0)).unref();
    }
    this.#waiting.admit();
  }

  /** The one that has been idle longest. One that is still opening goes last, as its install would be lost. */
  #discardIdle(mayGo: (pooled: PooledSession) => boolean = () => true): boolean {
    const idle = [...this.#sessions].filter((pooled) => pooled.runs.size === 0 && mayGo(pooled));
    const chosen = idle.find(({ sandbox }) => sandbox) ?? idle[0];
    if (chosen) this.#discard(chosen);
    return chosen !== undefined;
  }

  #discard(pooled: PooledSession): void {
    if (!this.#sessions.delete(pooled)) return;
    clearTimeout(pooled.idleTimer);
    pooled.memory.release();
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
    const open = [...this.#sessions].filter(({ sandbox }) => sandbox);
    this.#observer.sessionsChanged?.(this.#provider.name, open.length);
  }
}
