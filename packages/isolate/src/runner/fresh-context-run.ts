import { type CompiledRun, type EngineResult, memoryLimitError, timeoutError } from "@fnq/engine";
import type { GuestMessage, HostMessage, Reply } from "@fnq/guest/channel";
import type { RunError } from "@fnq/protocol";
import { Alarm } from "./alarm.ts";
import { expectToEnd, type AssignedRun, type RunOwner } from "./assigned-run.ts";
import { HostCalls } from "./host/host-calls.ts";
import { Progress } from "./progress.ts";
import { RequestLedger } from "./request-ledger.ts";
import { CompileError, type Occupant, type WarmIsolate } from "./warm-isolate.ts";

/** How long the promises that a settled function leaves behind may go on. */
const LINGER_MS = 50;

type Verdict = Pick<EngineResult, "result" | "error">;

/**
 * One run in one isolate, as a series of turns: its start, then each timer and each reply.
 *
 *   queued ─▶ in a turn ◀─▶ waiting
 *      └──────────┴───────────┴─▶ ended
 */
export class FreshContextRun implements AssignedRun, Occupant {
  readonly id: number;
  readonly compiled: CompiledRun;
  readonly #owner: RunOwner;
  readonly #ended: (run: FreshContextRun, warm: boolean) => void;
  readonly #inbox: HostMessage[] = [];
  readonly #requests: RequestLedger;
  readonly #progress: Progress;
  readonly #deadline = new Alarm();
  readonly #wake = new Alarm();
  #state: "queued" | "in a turn" | "waiting" | "ended" = "queued";
  #isolate: WarmIsolate | undefined;
  #calls: HostCalls | undefined;
  #turn: Promise<void> | undefined;
  /** What the guest has said, while its turn goes on. */
  #verdict: Verdict | undefined;
  #startedAt = 0;
  #cpuAtStart = 0;
  #cpuMs = 0;

  constructor(
    id: number,
    compiled: CompiledRun,
    owner: RunOwner,
    ended: (run: FreshContextRun, warm: boolean) => void,
  ) {
    this.id = id;
    this.compiled = compiled;
    this.#owner = owner;
    this.#requests = new RequestLedger(owner.config.isolateMemoryMb);
    this.#ended = ended;
    this.#progress = new Progress(this, owner);
  }

  start(): void {
    const { profile, timeoutMs } = this.compiled;
    const isolate = (this.#isolate = this.#owner.pool.take(
      this.compiled.tenant,
      profile === "agent" ? "agent" : "fresh",
    ));
    isolate.occupant = this;
    this.#startedAt = performance.now();
    this.#cpuAtStart = isolate.cpuMs() ?? 0;
    // Setting up a context is our cost, so a short timeout is not spent on it.
    const startClock = (): void => {
      if (this.#state !== "ended") this.#deadline.set(timeoutMs, () => this.stop(timeoutError(timeoutMs)));
    };
    this.#takeTurn(isolate.start(this.compiled.source, this.compiled, startClock));
  }

  /** Ends the run now. If its function has settled, that outcome stands. */
  stop(error: RunError): void {
    this.#end(this.#verdict ?? { error });
  }

  reply(requestId: number, reply: Reply): void {
    if (this.#requests.add(requestId, reply)) this.#deliver(["reply", requestId, reply]);
    else this.#outOfMemory();
  }

  checkMemory(): void {
    this.#measureCpu();
    if (this.#isolate?.disposed) this.#outOfMemory();
  }

  post(message: GuestMessage): void {
    if (this.#state === "ended") return;
    switch (message[0]) {
      case "log":
        return this.#progress.log(message[1]);
      case "succeed":
        return this.#settle({ result: message[1] });
      case "fail":
        return message[1].code === "memory_limit"
          ? this.#settle({ error: { ...message[1], ...this.#memoryError() } })
          : this.#settle({ error: message[1] });
      case "wake":
        return message[1] === undefined
          ? this.#wake.clear()
          : this.#wake.set(message[1], () => this.#deliver(["wake"]));
      case "request":
        return this.#request(message[1], message[2], message[3]);
    }
  }

  call(operation: string, args: unknown[]): Reply {
    const startedAt = performance.now();
    const reply = this.#hostCalls().call(operation, args);
    this.#owner.servedCall(this.compiled.tenant, startedAt);
    return reply;
  }

  unhandledRejection(reason: unknown): void {
    if (this.#state === "ended") return;
    const isOpaque = reason instanceof Error && reason.message.startsWith("An object was thrown");
    this.#progress.log(`ERROR: Unhandled rejection: ${isOpaque ? "an object that is not an Error" : String(reason)}\n`);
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
    this.#progress.reportNow();
    this.#owner.send({ type: "request", id: this.id, requestId, operation, args });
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
    this.#progress.turnStarted();
    this.#turn = turn.then(
      () => this.#turnEnded(),
      (error: Error) => this.#turnFailed(error),
    );
  }

  #turnEnded(): void {
    if (this.#state === "ended") return;
    this.#state = "waiting";
    if (this.#verdict) return this.#end(this.#verdict);
    this.#progress.turnEnded();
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
    this.#deadline.set(LINGER_MS, () => this.#end(verdict));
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
    this.#deadline.clear();
    this.#wake.clear();
    const log = this.#progress.close();
    this.#measureCpu();
    const runMs = state === "queued" ? 0 : performance.now() - this.#startedAt;
    const warm = this.#isolate && this.#isolate.runs > 0;
    this.#owner.send({ type: "done", id: this.id, result: { ...verdict, runMs, cpuMs: this.#cpuMs, log, warm } });

    const unfinishedCalls = this.#calls?.close();
    if (unfinishedCalls) this.#expectToEnd(unfinishedCalls);
    if (state === "waiting" && this.#isolate && !this.#isolate.disposed) {
      this.#isolate.vacate(this.#requests.pending);
      this.#owner.pool.giveBack(this.#isolate);
    } else if (this.#turn) {
      this.#isolate?.dispose();
      this.#expectToEnd(this.#turn);
    }
    this.#ended(this, warm === true);
  }

  #expectToEnd(work: Promise<unknown>): void {
    void expectToEnd(work, () => this.#owner.wedged(this.compiled.tenant));
  }
}
