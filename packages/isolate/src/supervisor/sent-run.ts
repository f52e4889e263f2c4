import type { Bundle, CompiledRun, EngineResult, RunHost } from "@fnq/engine";
import type { Reply } from "@fnq/guest/channel";
import { MiB } from "@fnq/protocol";
import { errorReply, type MemoryLimit, type ReturnReason } from "../channel/messages.ts";
import { RequestLedger } from "../request-ledger.ts";
import type { RunnerEnd } from "./options.ts";

/** How long after it should have ended a run is given up. */
const GRACE_MS = 10_000;

/** A run, with all that the worker needs to send it to a runner. */
export interface IsolateRun {
  compiled: CompiledRun;
  bundle?: Bundle;
  memoryLimit: MemoryLimit;
  host: RunHost;
}

/** What came of giving a run to a runner. */
export type SentRunEnd =
  | { type: "done"; result: EngineResult; shed?: boolean }
  | { type: "returned"; reason: ReturnReason | "stopped" }
  | { type: "lost"; cause: RunnerEnd["cause"]; started: boolean; busy: boolean };

/** One run's stay in one runner, as the worker sees it. The runner's word is checked against this. */
export class SentRun {
  readonly run: IsolateRun;
  readonly settle: (end: SentRunEnd) => void;
  started = false;
  busy = false;
  /** It has logged or made a request, so it can no longer be called unstarted. */
  hadEffect = false;
  /** What its input is charged while it waits to start. */
  queuedBytes = 0;
  readonly #sentAt = performance.now();
  /** Counted down by the worker's own ticks, so that a worker that was paused does not blame its runners. */
  #remainingMs: number;
  #requests: RequestLedger | undefined;
  #lastRequest = 0;

  constructor(run: IsolateRun, settle: (end: SentRunEnd) => void) {
    this.run = run;
    this.settle = settle;
    const { startBy = Infinity, timeoutMs } = run.compiled;
    // A try in a reused context takes up to a quarter of the timeout, and does not count.
    this.#remainingMs = Math.max(startBy - Date.now(), 0) + 2 * timeoutMs + GRACE_MS;
  }

  /** True when the runner should have answered long ago. */
  isOverdueAfter(ms: number): boolean {
    return (this.#remainingMs -= ms) < 0;
  }

  stopped(): void {
    this.#expectEndWithin(0);
  }

  progressed(busy: boolean, log: string): void {
    this.started = true;
    this.busy = busy;
    if (log) this.#noteEffect();
    this.run.host.waiting?.(!busy);
    this.run.host.log(log);
  }

  /** Undefined if the run has more open requests than its runner would have allowed. */
  request(operation: string, args: unknown[]): Promise<Reply> | undefined {
    this.#noteEffect();
    const key = ++this.#lastRequest;
    const requests = (this.#requests ??= new RequestLedger(this.run.memoryLimit.mb * MiB));
    if (!requests.add(key, args)) return undefined;
    return this.run.host
      .request(operation, args)
      .then((value): Reply => ({ ok: true, value }), errorReply)
      .finally(() => requests.settle(key));
  }

  /** Times are billed, so they are held to what the worker has seen. A run uses two threads at most. */
  credible(result: EngineResult): EngineResult {
    const elapsedMs = performance.now() - this.#sentAt;
    for (const times of [result, ...(result.items ?? [])]) {
      if (!times) continue;
      times.runMs = Math.min(times.runMs, elapsedMs);
      times.cpuMs = Math.min(times.cpuMs, 2 * elapsedMs);
    }
    return result;
  }

  #noteEffect(): void {
    this.started = this.hadEffect = true;
    this.#expectEndWithin(this.run.compiled.timeoutMs);
  }

  #expectEndWithin(ms: number): void {
    this.#remainingMs = Math.min(this.#remainingMs, ms + GRACE_MS);
  }
}
