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

/** A provider's line to the server that it has started. */
export interface Line {
  /** Writes to its stdin, in order. */
  send(text: string): void;
}

export interface Job {
  timeoutMs: number;
  /** JSON texts: the guest's header, then each layer of the inputs. */
  parts: string[];
}

export type Watcher = Pick<RunHost, "stop" | "log"> & { started(): void };

export interface Attempt {
  /** Absent when the session was lost first. */
  result: Promise<EngineResult | undefined>;
  /** Resolves when its process is gone, which is later if it left requests behind. */
  over: Promise<void>;
}

interface Held {
  timeoutMs: number;
  watcher: Watcher;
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
  readonly #held = new Map<number, Held>();
  readonly #ready = Promise.withResolvers<void>();
  readonly #setEnded: (why: string) => void;
  #line: Line | undefined;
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
  async start(line: Line, signal: AbortSignal): Promise<void> {
    this.#line = line;
    line.send(`${JSON.stringify(this.#config)}\n`);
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

  run({ timeoutMs, parts }: Job, watcher: Watcher): Attempt {
    if (!this.alive) return { result: Promise.resolve(undefined), over: Promise.resolve() };
    const id = ++this.#lastId;
    const result = Promise.withResolvers<EngineResult | undefined>();
    const over = Promise.withResolvers<void>();
    const spent = { runMs: 0, cpuMs: 0 };
    const held: Held = { timeoutMs, watcher, verdict: {}, spent, settle: result.resolve, release: over.resolve };
    this.#held.set(id, held);
    this.#line?.send(runFrame(id, timeoutMs, parts));
    this.#watch(held, this.#startTimeoutMs, unavailable("the session did not answer.").runError);
    watcher.stop.listen((reason) => {
      if (!this.#held.has(id)) return;
      this.#line?.send(stopFrame(id));
      this.#watch(held, SILENCE_MS, reason);
      setTimeout(() => this.#settle(held, { error: reason }), LAST_WORDS_MS).unref();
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
    for (const [id, held] of this.#held) {
      held.settle?.(undefined);
      this.#release(id, held);
    }
  }

  #receive({ verb, id, body }: Frame): void {
    if (verb === "ready") return this.#ready.resolve();
    const held = this.#held.get(id);
    if (!held) return;
    const { limits } = this.#config;
    switch (verb) {
      case "started":
        if (!held.watcher.stop.reason) this.#watch(held, held.timeoutMs + SILENCE_MS, timeoutError(held.timeoutMs));
        return held.settle && held.watcher.started();
      case "log":
        return held.settle && held.watcher.log(String(parseIfJson(body) ?? ""));
      case "spent": {
        const [runMs = 0, cpuMs = 0] = body.split(" ", 2).map((text) => (Number.isFinite(+text) ? +text : 0));
        held.spent = { runMs, cpuMs };
        return;
      }
      case "result":
      case "error":
        held.verdict = (verb === "result" ? checkedResult : checkedError)(body, limits);
        return;
      case "lingering":
        this.#watch(held, held.timeoutMs + SILENCE_MS, timeoutError(held.timeoutMs));
        return this.#settle(held, held.verdict);
      case "done":
        this.#settle(held, held.verdict);
        return this.#release(id, held);
      case "ended":
        this.#settle(held, { error: held.watcher.stop.reason ?? endingError(body, held.timeoutMs, limits) });
        return this.#release(id, held);
    }
  }

  /** The router enforces timeouts. This is for a router that has itself stopped. */
  #watch(held: Held, ms: number, error: RunError): void {
    clearTimeout(held.watchdog);
    const giveUp = (): void => {
      this.#settle(held, { error });
      this.end("the session stopped answering.");
    };
    held.watchdog = setTimeout(giveUp, Math.min(ms, 2 ** 31 - 1));
  }

  #settle(held: Held, verdict: Verdict): void {
    held.settle?.({ ...verdict, ...held.spent });
    held.settle = undefined;
  }

  #release(id: number, held: Held): void {
    clearTimeout(held.watchdog);
    this.#held.delete(id);
    held.release();
  }
}
