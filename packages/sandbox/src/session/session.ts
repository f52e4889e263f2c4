import { type EngineResult, type RunHost, timeoutError } from "@fnq/engine";
import { type Limits, LONGEST_TIMER_MS, MiB, type RunError } from "@fnq/protocol";
import { LRUCache } from "lru-cache";
import type { Charge } from "../memory-ledger.ts";
import { unavailable } from "../options.ts";
import type { CallHost } from "./call-server.ts";
import { Connections } from "./connections.ts";
import { type Frame, LineFrameReader, frameWithText, type Send } from "./frames.ts";
import { RunConnector, type RunEgress } from "./run-connector.ts";
import type { ServerConfig } from "./server-config.ts";
import {
  checkedError,
  checkedResult,
  checkedWarnings,
  endingError,
  parseIfJson,
  type RunLimits,
  type Verdict,
} from "./verdict.ts";

/** How long after a run's time is up, or it was told to stop, a silent router is given up on. */
const SILENCE_MS = 10_000;
/** How long a stopped run's caller waits for its last logs. */
const LAST_WORDS_MS = 500;
const BYTECODE_CHARS = MiB;
const CONNECTION_VERBS = new Set(["data", "ack", "end", "close"]);

const amountIn = (text: string): number => (Number.isFinite(+text) ? Math.max(+text, 0) : 0);
/** Capped, so that the budget's sums stay exact whatever a session sends. */
const bytesIn = (megabytes: string): number => Math.min(Math.ceil(amountIn(megabytes)), 2 ** 21) * MiB;

export interface SessionRun extends Pick<RunHost, "stop" | "log"> {
  timeoutMs: number;
  limits?: Pick<Limits, "memoryMb" | "cpuMs">;
  /** JSON texts, which can hold no NUL: the guest's header, then each layer of the inputs. */
  payload: string[];
  /** Called if it connects to anything. */
  egress(): RunEgress;
  /** Serves its `tools` and `apis`, if it has any. */
  calls?: CallHost;
  memory: Charge;
  /** Gets what the guest compiled, before any other code had run. */
  keepBytecode?(bytecode: string): void;
  /** Called once it has been going for a moment. */
  started?(): void;
  /** Called before its result, if it has left requests behind. */
  lingers?(): void;
}

export interface StartedRun {
  /** Absent when the session was lost first. */
  result: Promise<EngineResult | undefined>;
  /** Resolves when its process is gone, which is later if it left requests behind. */
  over: Promise<void>;
}

interface PendingRun {
  given: SessionRun;
  limits: RunLimits;
  verdict: Verdict;
  report: Pick<EngineResult, "runMs" | "cpuMs" | "warnings">;
  /** What it has printed in the output that is being read. If its end is there too, this goes with its result. */
  log: string;
  connector?: RunConnector;
  watchdog?: NodeJS.Timeout;
  /** Absent once it has been called. */
  settle?(result: EngineResult | undefined): void;
  release(): void;
}

/** The worker's side of one server, whichever provider started it. The provider feeds it that server's output. */
export class Session {
  /** Resolves to why it ended. */
  readonly ended: Promise<string>;
  /** What its Python guests have compiled, by source: see guest/bytecode.py. */
  readonly bytecode = new LRUCache<string, string>({
    maxSize: BYTECODE_CHARS,
    sizeCalculation: (text, source) => text.length + source.length,
  });
  readonly #config: ServerConfig;
  readonly #startTimeoutMs: number;
  readonly #frames: LineFrameReader;
  readonly #pending = new Map<number, PendingRun>();
  readonly #ready = Promise.withResolvers<void>();
  readonly #setEnded: (why: string) => void;
  readonly #measured: (bytes: number) => void;
  readonly #connections = new Connections((data) => this.#send(data));
  #send: Send = () => {};
  #lastId = 0;
  #stderr = "";
  #why: string | undefined;

  /** `measured` gets the bytes that the server takes besides its runs. */
  constructor(config: ServerConfig, startTimeoutMs: number, measured: (bytes: number) => void) {
    this.#measured = measured;
    this.#config = config;
    this.#startTimeoutMs = startTimeoutMs;
    const { resultBytes, stdoutChars } = config.limits;
    // A character may be escaped as twelve.
    this.#frames = new LineFrameReader(resultBytes + 12 * stdoutChars + 4 * 1024 * 1024);
    ({ promise: this.ended, resolve: this.#setEnded } = Promise.withResolvers<string>());
  }

  get alive(): boolean {
    return this.#why === undefined;
  }

  /** Resolves once it can take a run. */
  async start(send: Send, signal: AbortSignal): Promise<void> {
    this.#send = send;
    send(`${JSON.stringify(this.#config)}\n`);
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

  run(given: SessionRun): StartedRun {
    if (!this.alive) return { result: Promise.resolve(undefined), over: Promise.resolve() };
    const id = ++this.#lastId;
    const result = Promise.withResolvers<EngineResult | undefined>();
    const over = Promise.withResolvers<void>();
    const limits = this.#limitsOf(given);
    const report = { runMs: 0, cpuMs: 0 };
    const run: PendingRun = {
      given,
      limits,
      verdict: {},
      report,
      log: "",
      settle: result.resolve,
      release: over.resolve,
    };
    this.#pending.set(id, run);
    const head = `run ${id} ${limits.timeoutMs} ${limits.memoryMb} ${limits.cpuMs ?? 0}`;
    this.#send(frameWithText(head, given.payload.join("\0")));
    given.memory.end = (error) => given.stop.request(error);
    this.#watch(run, this.#startTimeoutMs, unavailable("the session did not answer.").runError);
    given.stop.listen((reason) => {
      if (!this.#pending.has(id)) return;
      this.#send(`stop ${id}\n`);
      this.#watch(run, SILENCE_MS, reason);
      setTimeout(() => this.#settle(run, { error: reason }), LAST_WORDS_MS).unref();
    });
    return { result: result.promise, over: over.promise };
  }

  stdout(text: string): void {
    if (!this.alive) return;
    try {
      for (const frame of this.#frames.read(text)) this.#receive(frame);
      for (const run of this.#pending.values()) {
        if (run.log && run.settle) run.given.log(run.log);
        run.log = "";
      }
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
    this.#send = () => {};
    this.#connections.close();
    for (const [id, run] of this.#pending) {
      run.settle?.(undefined);
      this.#release(id, run);
    }
  }

  #limitsOf({ timeoutMs, limits: asked }: SessionRun): RunLimits {
    const { limits, sessionMb } = this.#config;
    const memoryMb = Math.min(asked?.memoryMb ?? Infinity, limits.memoryMb);
    const memorySetting = memoryMb === asked?.memoryMb ? "limits.memoryMb" : "SANDBOX_MEMORY_MB";
    return { ...limits, timeoutMs, cpuMs: asked?.cpuMs, memoryMb, memorySetting, sessionMb };
  }

  #receive(frame: Frame): void {
    const { verb, id, body } = frame;
    if (verb === "ready") this.#ready.resolve();
    else if (verb === "ping") this.#send("pong 0\n");
    else if (verb === "open") this.#connect(frame);
    else if (CONNECTION_VERBS.has(verb)) this.#connections.receive(frame);
    else if (verb === "memory" && id === 0) this.#measured(bytesIn(body));
    else this.#receiveForRun(frame);
  }

  #connect({ id, body }: Frame): void {
    const [runId, host, port] = body.split(" ");
    const run = this.#pending.get(Number(runId));
    const connection = this.#connections.open(id);
    if (!run || !connection) return void connection?.destroy();
    run.connector ??= new RunConnector(run.given.egress(), run.settle && run.given.calls);
    if (host) void run.connector.toHost(connection, host, Number(port));
    else run.connector.toProxy(connection);
  }

  #receiveForRun({ verb, id, body }: Frame): void {
    const run = this.#pending.get(id);
    if (!run) return;
    const { given, limits, report } = run;
    switch (verb) {
      case "started":
        if (!given.stop.reason) this.#watch(run, limits.timeoutMs + SILENCE_MS, timeoutError(limits.timeoutMs));
        return run.settle && given.started?.();
      case "bytecode":
        return given.keepBytecode?.(body);
      case "log":
        run.log += String(parseIfJson(body) ?? "");
        return;
      case "memory":
        return given.memory.set(bytesIn(body));
      case "spent":
        [report.runMs = 0, report.cpuMs = 0] = body.split(" ", 2).map(amountIn);
        return;
      case "warning":
        report.warnings = checkedWarnings(body);
        return;
      case "result":
      case "error":
        run.verdict = (verb === "result" ? checkedResult : checkedError)(body, limits);
        return;
      case "lingering":
        given.lingers?.();
        this.#watch(run, limits.timeoutMs + SILENCE_MS, timeoutError(limits.timeoutMs));
        return this.#settle(run, run.verdict);
      case "done":
        this.#settle(run, run.verdict);
        return this.#release(id, run);
      case "ended":
        this.#settle(run, { error: given.stop.reason ?? endingError(body, limits) });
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
    run.watchdog = setTimeout(giveUp, Math.min(ms, LONGEST_TIMER_MS));
  }

  #settle(run: PendingRun, verdict: Verdict): void {
    const explained = verdict.error && run.connector ? { error: run.connector.explain(verdict.error) } : verdict;
    run.settle?.({ ...explained, ...run.report, log: run.log });
    run.settle = undefined;
    run.connector?.endCalls();
  }

  #release(id: number, run: PendingRun): void {
    clearTimeout(run.watchdog);
    this.#pending.delete(id);
    run.connector?.endCalls();
    run.release();
  }
}
