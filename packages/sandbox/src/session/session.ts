import { type EngineResult, type RunHost, timeoutError } from "@fnq/engine";
import type { RunError } from "@fnq/protocol";
import { unavailable } from "../options.ts";
import { type Frame, FrameReader, runFrame, stopFrame } from "./frames.ts";
import type { ServerConfig } from "./server-config.ts";
import { checkedError, checkedResult, endingError, parseIfJson, type Verdict } from "./verdict.ts";

/** How long after a run's time is up, or it was told to stop, a silent router is given up on. */
const SILENCE_MS = 10_000;
/** How long a stopped run's caller waits for its last logs. */
const LAST_WORDS_MS = 500;

/** A provider's way to write to the server that it has started. */
export interface ServerInput {
  /** Writes to its stdin, in order. */
  send(text: string): void;
}

export interface Payload {
  timeoutMs: number;
  /** JSON texts: the guest's header, then each layer of the inputs. */
  parts: string[];
}

export type SessionRunHost = Pick<RunHost, "stop" | "log"> & { started(): void };

export interface SentRun {
  /** Absent when the session was lost first. */
  result: Promise<EngineResult | undefined>;
  /** Resolves when its process is gone, which is later if it left requests behind. */
  over: Promise<void>;
}

interface PendingRun {
  timeoutMs: number;
  host: SessionRunHost;
  verdict: Verdict;
  spent: Pick<EngineResult, "runMs" | "cpuMs">;
  watchdog?: NodeJS.Timeout;
  /** Absent once it has been called. */
  settle?(result: EngineResult | undefined): void;
  release(): void;
}

/** The worker's side of one server, whichever provider started it. The provider feeds it that server's output. */
export class Session {
  /** Resolves to why it ended. */
  readonly ended: Promise<string>;
  readonly #config: ServerConfig;
  readonly #startTimeoutMs: number;
  readonly #frames: FrameReader;
  readonly #pending = new Map<number, PendingRun>();
  readonly #ready = Promise.withResolvers<void>();
  readonly #setEnded: (why: string) => void;
  #input: ServerInput | undefined;
  #lastId = 0;
  #stderr = "";
  #why: string | undefined;

  constructor(config: ServerConfig, startTimeoutMs: number) {
    this.#config = config;
    this.#startTimeoutMs = startTimeoutMs;
    const { resultBytes, stdoutChars } = config.limits;
    // A character may be escaped as twelve.
    this.#frames = new FrameReader(resultBytes + 12 * stdoutChars + 4 * 1024 * 1024);
    ({ promise: this.ended, resolve: this.#setEnded } = Promise.withResolvers<string>());
  }

  get alive(): boolean {
    return this.#why === undefined;
  }

  /** Resolves once it can take a run. */
  async start(input: ServerInput, signal: AbortSignal): Promise<void> {
    this.#input = input;
    input.send(`${JSON.stringify(this.#config)}\n`);
    const tooSlow = `it did not start within ${this.#startTimeoutMs} ms (SANDBOX_START_TIMEOUT_MS).`;
    const timer = setTimeout(() => this.end(tooSlow), this.#startTimeoutMs);
    const abort = (): void => this.end("it was closed while it was starting.");
    signal.addEventListener("abort", abort);
    if (signal.aborted) abort();
    await Promise.race([this.#ready.promise, this.ended]);
    clearTimeout(timer);
    signal.removeEventListener("abort", abort);
    if (this.#why !== undefined) throw unavailable(this.#why);
  }

  run({ timeoutMs, parts }: Payload, host: SessionRunHost): SentRun {
    if (!this.alive) return { result: Promise.resolve(undefined), over: Promise.resolve() };
    const id = ++this.#lastId;
    const result = Promise.withResolvers<EngineResult | undefined>();
    const over = Promise.withResolvers<void>();
    const spent = { runMs: 0, cpuMs: 0 };
    const run: PendingRun = { timeoutMs, host, verdict: {}, spent, settle: result.resolve, release: over.resolve };
    this.#pending.set(id, run);
    this.#input?.send(runFrame(id, timeoutMs, parts));
    this.#watch(run, this.#startTimeoutMs, unavailable("the session did not answer.").runError);
    host.stop.listen((reason) => {
      if (!this.#pending.has(id)) return;
      this.#input?.send(stopFrame(id));
      this.#watch(run, SILENCE_MS, reason);
      setTimeout(() => this.#settle(run, { error: reason }), LAST_WORDS_MS).unref();
    });
    return { result: result.promise, over: over.promise };
  }

  stdout(text: string): void {
    if (!this.alive) return;
    try {
      for (const frame of this.#frames.read(text)) this.#receive(frame);
    } catch (error) {
      this.end((error as Error).message);
    }
  }

  stderr(text: string): void {
    this.#stderr = (this.#stderr + text).slice(-1000);
  }

  /** The server's process has ended. What it printed last says more than `how` does. */
  exited(how: string): void {
    this.end(this.#stderr.trim() || how);
  }

  /** Gives up on the server and its runs. Ending the process is for the provider. */
  end(why: string): void {
    if (!this.alive) return;
    this.#why = why;
    this.#setEnded(why);
    for (const [id, run] of this.#pending) {
      run.settle?.(undefined);
      this.#release(id, run);
    }
  }

  #receive({ verb, id, body }: Frame): void {
    if (verb === "ready") return this.#ready.resolve();
    const run = this.#pending.get(id);
    if (!run) return;
    const { limits } = this.#config;
    switch (verb) {
      case "started":
        if (!run.host.stop.reason) this.#watch(run, run.timeoutMs + SILENCE_MS, timeoutError(run.timeoutMs));
        return run.settle && run.host.started();
      case "log":
        return run.settle && run.host.log(String(parseIfJson(body) ?? ""));
      case "spent": {
        const [runMs = 0, cpuMs = 0] = body.split(" ", 2).map((text) => (Number.isFinite(+text) ? +text : 0));
        run.spent = { runMs, cpuMs };
        return;
      }
      case "result":
      case "error":
        run.verdict = (verb === "result" ? checkedResult : checkedError)(body, limits);
        return;
      case "lingering":
        this.#watch(run, run.timeoutMs + SILENCE_MS, timeoutError(run.timeoutMs));
        return this.#settle(run, run.verdict);
      case "done":
        this.#settle(run, run.verdict);
        return this.#release(id, run);
      case "ended":
        this.#settle(run, { error: run.host.stop.reason ?? endingError(body, run.timeoutMs, limits) });
        return this.#release(id, run);
    }
  }

  /** The router enforces timeouts. This is for a router that has itself stopped. */
  #watch(run: PendingRun, ms: number, error: RunError): void {
    clearTimeout(run.watchdog);
    const giveUp = (): void => {
      this.#settle(run, { error });
      this.end("the session stopped answering.");
    };
    run.watchdog = setTimeout(giveUp, Math.min(ms, 2 ** 31 - 1));
  }

  #settle(run: PendingRun, verdict: Verdict): void {
    run.settle?.({ ...verdict, ...run.spent });
    run.settle = undefined;
  }

  #release(id: number, run: PendingRun): void {
    clearTimeout(run.watchdog);
    this.#pending.delete(id);
    run.release();
  }
}
