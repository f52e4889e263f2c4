import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Egress } from "@fnq/egress";
import {
  AuthenticationError,
  type ConnectionOpts,
  RateLimitError,
  Sandbox as Machine,
  SandboxNotFoundError,
  SandboxNotRunningError,
  SandboxUnreachableError,
  ServiceBusyError,
} from "e2b";
import { type E2bErrorKind, type SandboxObserver, type SandboxSettings, unavailable } from "../options.ts";
import type { Opening } from "../provider.ts";

/** A sandbox is given this long at a time, so that one whose worker has died ends by itself. */
export const EXPIRY_MS = 5 * 60_000;
export const RENEW_MS = 30_000;
/** With less than this left, a sandbox has missed several renewals. The slack is for clocks that disagree. */
const ABANDONED_MS = EXPIRY_MS - 4 * RENEW_MS;
const SWEEP_MS = 60_000;
const REQUEST_TIMEOUT_MS = 30_000;
const DEFAULT_DOMAIN = "e2b.app";
const TAG = { fnq: "session" };
/** All connections go through the worker. E2B's own rules know no ports, and allowing any domain opens DNS too. */
const NO_NETWORK = { allowOut: [], denyOut: ["0.0.0.0/0"], allowPublicTraffic: false };

function kindOf(error: unknown): E2bErrorKind {
  if (error instanceof RateLimitError || error instanceof ServiceBusyError) return "rate_limit";
  if (error instanceof AuthenticationError) return "authentication";
  if (error instanceof SandboxNotFoundError || error instanceof SandboxNotRunningError) return "sandbox_gone";
  const isNetwork = error instanceof SandboxUnreachableError || error instanceof TypeError;
  return isNetwork || (error as Error).name === "TimeoutError" ? "unreachable" : "other";
}

/** What a worker does with its E2B account as a whole: creating sandboxes within its caps, and tidying it. */
export class E2bAccount {
  readonly #settings: SandboxSettings;
  readonly #observer: SandboxObserver;
  readonly #connection: ConnectionOpts;
  readonly #worker = randomUUID();
  readonly #closing = new AbortController();
  readonly #sweeper = setInterval(() => void this.#sweep(), SWEEP_MS).unref();
  #sweeping: Promise<void> | undefined;
  #nextCreateAt = 0;

  constructor(settings: SandboxSettings, egress: Egress, observer: SandboxObserver) {
    this.#settings = settings;
    this.#observer = observer;
    this.#connection = {
      apiKey: settings.E2B_API_KEY,
      domain: settings.E2B_DOMAIN,
      apiUrl: settings.E2B_API_URL,
      sandboxUrl: settings.E2B_SANDBOX_URL,
      proxy: egress.proxyFor(settings.E2B_API_URL ?? `https://api.${settings.E2B_DOMAIN ?? DEFAULT_DOMAIN}`),
      requestTimeoutMs: Math.min(settings.SANDBOX_START_TIMEOUT_MS, REQUEST_TIMEOUT_MS),
      // With E2B_DEBUG set, the SDK would send commands to this machine.
      debug: false,
    };
    void this.#sweep();
  }

  /** Tells the observer of an error of the SDK's, and describes it. */
  report(error: unknown): { kind: E2bErrorKind; why: string } {
    const kind = kindOf(error);
    const { message, cause } = error as Error;
    const said = `${message}${cause instanceof Error && cause.message ? ` (${cause.message})` : ""}`;
    const text = said.replaceAll(this.#settings.E2B_API_KEY ?? "***", "***");
    this.#observer.e2bError?.(kind, text);
    return { kind, why: kind === "authentication" ? "E2B refused the key (E2B_API_KEY)." : `E2B: ${text}` };
  }

  /** Waits its turn, and backs off while E2B says that there are too many. */
  async create({ signal, makeRoom }: Opening): Promise<{ machine: Machine; createdAt: number }> {
    const { E2B_TEMPLATE, E2B_MAX_LIFETIME, E2B_CREATES_PER_SECOND, SANDBOX_START_TIMEOUT_MS } = this.#settings;
    const giveUpAt = Date.now() + SANDBOX_START_TIMEOUT_MS;
    let why = "sessions are wanted faster than E2B_CREATES_PER_SECOND allows.";
    for (let refusals = 0; ; refusals++) {
      const backOffMs = refusals === 0 ? 0 : Math.min(200 * 2 ** refusals, 8000) * (0.5 + Math.random() / 2);
      if (Math.max(Date.now() + backOffMs, this.#nextCreateAt) > giveUpAt) throw unavailable(why);
      await sleep(backOffMs, undefined, { signal });
      const createdAt = Math.max(Date.now(), this.#nextCreateAt);
      this.#nextCreateAt = createdAt + 1000 / E2B_CREATES_PER_SECOND;
      await sleep(Math.max(createdAt - Date.now(), 0), undefined, { signal });
      try {
        // Not to be aborted, as the sandbox would then exist with nobody to close it.
        const machine = await Machine.create(E2B_TEMPLATE, {
          ...this.#connection,
          retries: 0,
          timeoutMs: Math.min(EXPIRY_MS, E2B_MAX_LIFETIME * 1000),
          metadata: { ...TAG, worker: this.#worker, lifetime: String(E2B_MAX_LIFETIME) },
          network: NO_NETWORK,
        });
        return { machine, createdAt };
      } catch (error) {
        const reported = this.report(error);
        why = reported.why;
        if (reported.kind !== "rate_limit") throw unavailable(why);
        // The cap on sandboxes gives the same answer as the cap on their rate, but does not pass.
        if (refusals > 0) makeRoom();
        void this.#sweep();
      }
    }
  }

  async close(): Promise<void> {
    clearInterval(this.#sweeper);
    this.#closing.abort();
    await this.#sweeping;
  }

  #sweep(): Promise<void> {
    return (this.#sweeping ??= this.#closeAbandoned()
      .catch((error: unknown) => void (this.#closing.signal.aborted || this.report(error)))
      .finally(() => (this.#sweeping = undefined)));
  }

  /** Closes the sandboxes of dead workers, which would hold the account at its cap until they expired. */
  async #closeAbandoned(): Promise<void> {
    const options = { ...this.#connection, signal: this.#closing.signal };
    const pages = Machine.list({ ...options, query: { metadata: TAG, state: ["running"] } });
    const abandoned: string[] = [];
    while (pages.hasNext) {
      for (const { sandboxId, metadata, startedAt, endAt } of await pages.nextItems(options)) {
        // Near the end of its lifetime, a sandbox expires soon because it cannot be renewed.
        const isAtLifetime = +endAt - +startedAt > Number(metadata.lifetime) * 1000 - 2 * RENEW_MS;
        const isOthers = metadata.fnq === TAG.fnq && metadata.worker !== this.#worker;
        if (isOthers && !isAtLifetime && +endAt - Date.now() < ABANDONED_MS) abandoned.push(sandboxId);
      }
    }
    for (const id of abandoned) await Machine.kill(id, options);
  }
}
