import type { GuestMessage, HostMessage, Reply } from "@fnq/guest/channel";
import { type EngineJob, type EngineResult, memoryLimitError, type RunError, timeoutError } from "@fnq/protocol/plain";
import type { FromRunner, RunnerConfig } from "../messages.ts";
import { HostCalls } from "./host/host-calls.ts";
import type { IsolatePool } from "./isolate-pool.ts";
import { RequestLedger } from "./request-ledger.ts";
import { CompileError, type Occupant, type WarmIsolate } from "./warm-isolate.ts";

/** A run that ends sooner costs one message. After this, the worker gets its logs and knows that it runs. */
const REPORT_AFTER_MS = 10;
/** How long the promises that a settled function leaves behind may go on. */
const LINGER_MS = 50;
/** A thread that has not returned this long after it was told to is wedged. */
const WEDGED_AFTER_MS = 1000;

export interface ExecutionOwner {
  readonly config: RunnerConfig;
  readonly pool: IsolatePool;
  send(message: FromRunner): void;
  /** The run is waiting for something, or is not a short one. */
  paused(execution: Execution): void;
  ended(execution: Execution): void;
  wedged(tenant: string): void;
}

type Verdict = Pick<EngineResult, "result" | "error">;

/**
 * One run in one isolate, as a series of turns: its start, then each timer and each reply.
 *
 *   queued ─▶ in a turn ◀─▶ waiting
 *      └──────────┴───────────┴─▶ ended
 */
export class Execution implements Occupant {
  readonly id: number;
  readonly #job: EngineJob;
  readonly #owner: ExecutionOwner;
  readonly #inbox: HostMessage[] = [];
  readonly #requests: RequestLedger;
  #state: "queued" | "in a turn" | "waiting" | "ended" = "queued";
  #isolate: WarmIsolate | undefined;
  #calls: HostCalls | undefined;
  #turn: Promise<void> | undefined;
  /** What the guest has said, while its turn goes on. */
  #verdict: Verdict | undefined;
  #log = "";
  #reportedBusy = false;
  #startedAt = 0;
  #turnStartedAt = 0;
  #cpuAtStart = 0;
  #cpuMs = 0;
  #deadline: NodeJS.Timeout | undefined;
  #report: NodeJS.Timeout | undefined;
  #cancelWake: (() => void) | undefined;

  constructor(id: number, job: EngineJob, owner: ExecutionOwner) {
    this.id = id;
    this.#job = job;
    this.#owner = owner;
    this.#requests = new RequestLedger(owner.config.isolateMemoryMb);
  }

  get tenant(): string {
    return this.#job.tenant;
  }

  start(): void {
    const { profile, timeoutMs } = this.#job;
    const isolate = (this.#isolate = this.#owner.pool.take(this.tenant, profile === "agent" ? "agent" : "fresh"));
    isolate.occupant = this;
    this.#startedAt = performance.now();
    this.#cpuAtStart = isolate.cpuMs() ?? 0;
    this.#deadline = setTimeout(() => this.stop(timeoutError(timeoutMs)), timeoutMs);
    this.#takeTurn(isolate.start(this.#job));
  }

  /** Ends the run now. If its function has settled, that outcome stands. */
  stop(error: RunError): void {
    this.#end(this.#verdict ?? { error });
  }

  reply(requestId: number, reply: Reply): void {
    if (this.#requests.add(requestId, reply)) this.#deliver(["reply", requestId, reply]);
    else this.#outOfMemory();
  }

  /** A built-in may go on for long after the addon has condemned its isolate. */
  checkMemory(): void {
    this.#measureCpu();
    if (this.#isolate?.disposed) this.#outOfMemory();
  }

  post(message: GuestMessage): void {
    if (this.#state === "ended") return;
    switch (message[0]) {
      case "log":
        return this.#append(message[1]);
      case "succeed":
        return this.#settle({ result: message[1] });
      case "fail":
        return message[1].code === "memory_limit"
          ? this.#settle({ error: { ...message[1], ...this.#memoryError() } })
          : this.#settle({ error: message[1] });
      case "wake":
        return this.#wakeAfter(message[1]);
      case "request":
        return this.#request(message[1], message[2], message[3]);
    }
  }

  call(operation: string, args: unknown[]): Reply {
    return this.#hostCalls().call(operation, args);
  }

  unhandledRejection(reason: unknown): void {
    const isOpaque = reason instanceof Error && reason.message.startsWith("An object was thrown");
    this.#append(`ERROR: Unhandled rejection: ${isOpaque ? "an object that is not an Error" : String(reason)}\n`);
  }

  catastrophe(): void {
    this.#outOfMemory();
  }

  #hostCalls(): HostCalls {
    return (this.#calls ??= new HostCalls(this.#owner.config.isolateMemoryMb, this.#startedAt));
  }

  #request(requestId: number, operation: string, args: unknown[]): void {
    if (!this.#requests.add(requestId, args)) return this.#outOfMemory();
    const local = this.#hostCalls().request(operation, args);
    if (local) return void local.then((reply) => this.reply(requestId, reply));
    this.#sendProgress();
    this.#owner.send({ type: "request", id: this.id, requestId, operation, args });
  }

  #wakeAfter(delayMs: number | undefined): void {
    this.#cancelWake?.();
    this.#cancelWake = undefined;
    if (delayMs === undefined) return;
    const wake = (): void => this.#deliver(["wake"]);
    const timer = delayMs > 0 ? setTimeout(wake, delayMs) : undefined;
    const immediate = timer ? undefined : setImmediate(wake);
    this.#cancelWake = () => (timer ? clearTimeout(timer) : clearImmediate(immediate));
  }

  #deliver(message: HostMessage): void {
    if (this.#state === "ended") return;
    this.#inbox.push(message);
    if (this.#state === "waiting") this.#nextTurn();
  }

  #nextTurn(): void {
    const message = this.#inbox.shift();
    if (message?.[0] === "reply") this.#requests.settle(message[1]);
    if (message && this.#isolate) this.#takeTurn(this.#isolate.turn(message));
  }

  #takeTurn(turn: Promise<void>): void {
    this.#state = "in a turn";
    this.#turnStartedAt = performance.now();
    this.#reportSoon();
    this.#turn = turn.then(
      () => this.#turnEnded(),
      (error: Error) => this.#turnFailed(error),
    );
  }

  #turnEnded(): void {
    if (this.#state === "ended") return;
    this.#state = "waiting";
    if (this.#verdict) return this.#end(this.#verdict);
    if (this.#reportedBusy) this.#sendProgress();
    this.#owner.paused(this);
    this.#nextTurn();
  }

  #turnFailed(error: Error): void {
    if (this.#isolate?.disposed) return this.#outOfMemory();
    if (!(error instanceof CompileError))
      return this.stop({ code: "runtime_error", name: error.name, message: error.message });
    const [, message = error.message, position] = /^(.*) \[(.*)\]$/s.exec(error.message) ?? [];
    this.stop({ code: "syntax_error", name: "SyntaxError", message, stack: `    at ${position}` });
  }

  /** The turn usually ends within microseconds, and may still report unhandled rejections. */
  #settle(verdict: Verdict): void {
    this.#verdict ??= verdict;
    clearTimeout(this.#deadline);
    this.#deadline = setTimeout(() => this.#end(verdict), LINGER_MS);
  }

  #append(text: string): void {
    if (this.#log.length <= this.#owner.config.limits.stdoutChars) this.#log += text;
    this.#reportSoon();
  }

  #reportSoon(): void {
    this.#report ??= setTimeout(() => {
      this.#report = undefined;
      this.#owner.paused(this);
      this.#sendProgress();
      if (this.#state === "in a turn" && !this.#reportedBusy) this.#reportSoon();
    }, REPORT_AFTER_MS);
  }

  #sendProgress(): void {
    this.#reportedBusy = this.#state === "in a turn" && performance.now() - this.#turnStartedAt >= REPORT_AFTER_MS - 1;
    this.#owner.send({ type: "progress", id: this.id, busy: this.#reportedBusy, log: this.#log });
    this.#log = "";
  }

  #measureCpu(): void {
    const total = this.#isolate?.cpuMs();
    if (total !== undefined) this.#cpuMs = total - this.#cpuAtStart;
  }

  #memoryError(): RunError {
    return memoryLimitError(this.#owner.config.isolateMemoryMb, "ISOLATE_MEMORY_MB");
  }

  #outOfMemory(): void {
    this.stop(this.#memoryError());
  }

  #end(verdict: Verdict): void {
    const state = this.#state;
    if (state === "ended") return;
    this.#state = "ended";
    clearTimeout(this.#deadline);
    clearTimeout(this.#report);
    this.#wakeAfter(undefined);
    this.#measureCpu();
    const runMs = state === "queued" ? 0 : performance.now() - this.#startedAt;
    this.#owner.send({ type: "done", id: this.id, result: { ...verdict, runMs, cpuMs: this.#cpuMs, log: this.#log } });

    const unfinishedCalls = this.#calls?.close();
    if (unfinishedCalls) this.#expectToEnd(unfinishedCalls);
    if (state === "waiting" && this.#isolate && !this.#isolate.disposed) {
      this.#isolate.vacate(this.#requests.pending);
      this.#owner.pool.giveBack(this.#isolate);
    } else if (this.#turn) {
      this.#isolate?.dispose();
      this.#expectToEnd(this.#turn);
    }
    this.#owner.ended(this);
  }

  #expectToEnd(work: Promise<unknown>): void {
    const timer = setTimeout(() => this.#owner.wedged(this.tenant), WEDGED_AFTER_MS);
    void work.then(() => clearTimeout(timer));
  }
}
