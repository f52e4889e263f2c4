import { Budget } from "@fnq/budget";
import type { Egress, TenantEgress } from "@fnq/egress";
import {
  type Callable,
  ended,
  type CompiledRun,
  type Declined,
  type EngineResult,
  type RunHost,
  workerLostError,
} from "@fnq/engine";
import {
  type ProviderName,
  SandboxFailure,
  type SandboxLanguage,
  type SandboxObserver,
  type SandboxSettings,
  unavailable,
} from "./options.ts";
import type { Provider } from "./provider.ts";
import { type Reservation, SessionPool } from "./session-pool.ts";
import type { Session, SessionRun } from "./session/session.ts";
import { isDeclined } from "./waiting-runs.ts";

const MAX_LOSSES = 3;

export interface CompiledSandboxRun extends CompiledRun {
  language: SandboxLanguage;
  packages: string[];
  /** The global through which a Python program reads its bindings. */
  runtime?: string;
  /** Gives Python what existing executors do: `json`, and `__sim_result__` when it returns nothing. */
  sim: boolean;
  callable?: Callable;
}

export interface SandboxHost extends RunHost {
  /** Resolves once it is on record that the run has called out. */
  callOut(): Promise<void>;
}

/** Runs Python, and JavaScript with imports, in warm sessions, and sees each run through the loss of its session. */
export class SandboxEngine {
  readonly #settings: SandboxSettings;
  readonly #provider: Provider;
  readonly #egress: Egress;
  readonly #pool: SessionPool;
  readonly #lingering = new Set<Promise<void>>();

  /** Only the provider that is used is loaded. */
  static async load(
    name: ProviderName,
    settings: SandboxSettings,
    memory: Budget,
    egress: Egress,
    observer: SandboxObserver,
  ): Promise<SandboxEngine> {
    const provider =
      name === "e2b"
        ? new (await import("./e2b/e2b-provider.ts")).E2bProvider(settings, egress, observer)
        : new (await import("./local/local-provider.ts")).LocalProvider(settings, egress, observer);
    return new SandboxEngine(provider, settings, memory, egress, observer);
  }

  constructor(
    provider: Provider,
    settings: SandboxSettings,
    memory: Budget,
    egress: Egress,
    observer: SandboxObserver,
  ) {
    this.#settings = settings;
    this.#provider = provider;
    this.#egress = egress;
    // Sessions that have machines of their own take none of the worker's memory.
    const budget = provider.machineBytes === undefined ? memory : new Budget(Number.MAX_SAFE_INTEGER);
    this.#pool = new SessionPool(provider, budget, settings, observer);
  }

  async run(compiled: CompiledSandboxRun, host: SandboxHost): Promise<EngineResult | Declined> {
    const tooLong = this.#provider.whyTooLong?.(compiled.timeoutMs);
    if (tooLong) return ended({ code: "sandbox_unavailable", message: tooLong });
    let { startBy } = compiled;
    // A run that has started cannot go back to the queue, so from then on it waits instead.
    const beforeStart = async (): Promise<void> => {
      startBy = undefined;
      // A run with tools is to survive the loss of its worker, so it calls out only with its first connection.
      if (!compiled.callable?.tools) await host.callOut();
    };
    try {
      for (let losses = 1; ; losses++) {
        const outcome = await this.#attempt({ ...compiled, startBy }, host, beforeStart);
        if (typeof outcome === "object") return outcome;
        if (host.stop.reason) return ended(host.stop.reason);
        if (losses === MAX_LOSSES) throw unavailable("its session ended, each time that the run was tried.");
        if (outcome === "lost" && !(await host.mayRepeat())) return ended(workerLostError());
      }
    } catch (error) {
      if (host.stop.reason) return ended(host.stop.reason);
      if (!(error instanceof SandboxFailure)) throw error;
      return ended(error.runError);
    }
  }

  /** Resolves when the requests that finished runs left behind have been answered. */
  async settled(): Promise<void> {
    await Promise.all(this.#lingering);
  }

  close(): Promise<void> {
    return this.#pool.close();
  }

  async #attempt(
    compiled: CompiledSandboxRun,
    host: SandboxHost,
    beforeStart: () => Promise<void>,
  ): Promise<EngineResult | Declined | "not started" | "lost"> {
    const { tenant, language, timeoutMs, limits, startBy } = compiled;
    const { stop } = host;
    const isLate = (): boolean => startBy !== undefined && Date.now() >= startBy;
    if (stop.reason) return "not started";
    if (isLate()) return { declined: "ttl" };
    const packages = { language, specs: [...new Set(compiled.packages)].sort() };
    // Node's heap is sized before its run is known, so JavaScript has a session for each limit.
    const { SANDBOX_MEMORY_MB: mostMb } = this.#settings;
    const memoryMb = language === "javascript" ? Math.min(limits?.memoryMb ?? mostMb, mostMb) : mostMb;
    const waiting = (): void => host.waiting?.(true);
    const reservation = await this.#pool.reserve({
      tenant,
      packages,
      memoryMb,
      timeoutMs,
      startBy,
      stop,
      delayed: waiting,
    });
    if (!reservation) return "not started";
    if (isDeclined(reservation)) return reservation;

    let over = Promise.resolve();
    try {
      const { session } = reservation.sandbox;
      this.#checkLifetime(reservation, timeoutMs);
      if (isLate()) return { declined: "ttl" };
      if (session.alive) await beforeStart();
      if (!session.alive || stop.reason) return "not started";
      const sent = session.run({
        timeoutMs,
        limits,
        ...this.#payload(compiled, session),
        ...this.#waysOut(compiled, host),
        memory: reservation.memory,
        stop,
        log: (text) => host.log(text),
        // The sandbox has limits of its own, so once the run has started the worker's isolates need not wait for it.
        started: waiting,
      });
      over = sent.over;
      return (await sent.result) ?? "lost";
    } finally {
      const released = over.then(() => {
        this.#lingering.delete(released);
        reservation.release();
      });
      this.#lingering.add(released);
    }
  }

  #waysOut(
    { tenant, limits, callable }: CompiledSandboxRun,
    host: SandboxHost,
  ): Pick<SessionRun, "egress" | "calls" | "lingers"> {
    const egress = (): TenantEgress => this.#egress.narrowed(tenant, limits?.egress);
    const calls: SessionRun["calls"] = callable && {
      request: (operation, args) => host.request(operation, args),
      takeBytes: (amount, what) => this.#egress.budgets.bytes(tenant, amount, what),
    };
    if (!callable?.tools) return { egress, calls };

    let calledOut: Promise<void> | undefined;
    const callOut = (): Promise<void> => (calledOut ??= host.callOut());
    return {
      egress: () => ({ connect: (...target) => callOut().then(() => egress().connect(...target)) }),
      calls,
      // Once the run has its outcome, it is too late to put anything on record.
      lingers: () => void callOut().catch(() => {}),
    };
  }

  /** The pool chose a session that would last, unless it was still opening. */
  #checkLifetime({ sandbox }: Reservation, timeoutMs: number): void {
    const leftMs = sandbox.expiresAt - Date.now();
    // The provider keeps far more than this in hand.
    if (leftMs + 5000 >= timeoutMs) return;
    throw unavailable(
      `once started, its session had ${Math.max(leftMs, 0)} ms to live (E2B_MAX_LIFETIME), less than the run's timeout. Lower timeoutMs.`,
    );
  }

  #payload(compiled: CompiledSandboxRun, session: Session): Pick<SessionRun, "payload" | "keepBytecode"> {
    const { language, source, runtime, sim, bindings, env, inputs } = compiled;
    const { MAX_STDOUT_CHARS: stdoutChars, MAX_RESULT_BYTES: resultBytes, MAX_JSON_DEPTH: jsonDepth } = this.#settings;
    const key = `${runtime} ${source}`;
    const bytecode = session.bytecode.get(key) ?? null;
    const rest = JSON.stringify({ source, runtime, bytecode, sim, limits: { stdoutChars, resultBytes, jsonDepth } });
    const payload = [`{"bindings":${bindings},"env":${env},${rest.slice(1)}`, ...inputs.map(String)];
    // A guest that has nothing to compile says nothing first, so the author's code could.
    if (language !== "python" || bytecode) return { payload };
    return { payload, keepBytecode: (text) => void (text && session.bytecode.set(key, text)) };
  }
}
