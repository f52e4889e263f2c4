import { cpuLimitError, type EngineResult, memoryLimitError, timeoutError } from "@fnq/engine";
import type { GuestMessage, HostMessage, Reply } from "@fnq/guest/channel";
import type { RunError } from "@fnq/protocol";
import { errorReply } from "../channel/messages.ts";
import { RequestLedger } from "../request-ledger.ts";
import { Alarm } from "./alarm.ts";
import { AssignedRun, type Assignment, type RunOwner } from "./assigned-run.ts";
import { AwaitedRequests, WORK_DROPPED } from "./awaited-requests.ts";
import { type CpuSpan, spanOf } from "./cpu-meter.ts";
import { HostCalls } from "./host/host-calls.ts";
import { Progress } from "./progress.ts";
import { CompileError, type Occupant, type WarmIsolate } from "./warm-isolate.ts";

/** How long the promises that a settled function leaves behind may go on. */
const LINGER_MS = 50;

type Verdict = Pick<EngineResult, "result" | "error" | "warnings">;

/**
 * A run that may do anything, in a fresh context or the agent profile's frozen one. It is a series of turns, in which
 * its code runs: its start, then each timer and each reply.
 *
 *   queued ─▶ in a turn ─▶ waiting ─▶ due ─▶ in a turn …
 *      └──────────┴───────────┴────────┴─▶ ended
 */
export class FreshContextRun extends AssignedRun implements Occupant {
  readonly #ended: (run: FreshContextRun, warm: boolean) => void;
  readonly #inbox: HostMessage[] = [];
  readonly #requests: RequestLedger;
  readonly #awaited = new AwaitedRequests();
  readonly #progress: Progress;
  readonly #deadline = new Alarm();
  readonly #wake = new Alarm();
  #state: "queued" | "in a turn" | "waiting" | "due" | "ended" = "queued";
  #isolate: WarmIsolate | undefined;
  #calls: HostCalls | undefined;
  #turn: Promise<void> | undefined;
  #span: CpuSpan | undefined;
  /** What the guest has said, while its turn goes on. */
  #verdict: Verdict | undefined;
  #startedAt = 0;
  /** It has neither waited for anything nor made a request. */
  #onlyComputed = true;

  constructor(assignment: Assignment, owner: RunOwner, ended: (run: FreshContextRun, warm: boolean) => void) {
    super(assignment, owner);
    this.#requests = new RequestLedger(this.limitBytes);
    this.#ended = ended;
    this.#progress = new Progress(this, owner);
  }

  get waiting(): boolean {
    return this.#state === "waiting" || this.#state === "due";
  }

  start(): void {
    const { profile, timeoutMs } = this.compiled;
    const kind = profile === "agent" ? "agent" : "fresh";
    const isolate = (this.#isolate = this.owner.pool.take(this.tenant, kind, this.memoryLimit.mb));
    isolate.occupant = this;
    this.#startedAt = performance.now();
    // Setting up a context is our cost, so neither the timeout nor the CPU limit is spent on it.
    const startClocks = (): void => {
      if (this.#state === "ended") return;
      this.#deadline.set(timeoutMs, () => this.stop(timeoutError(timeoutMs)));
      this.#meter(isolate);
    };
    this.#follow(isolate.start(this.compiled, startClocks, this.bundle));
    // The isolate has its own copy, and the run may wait for long.
    this.compiled.inputs = [];
  }

  resume(): void {
    const message = this.#inbox.shift();
    if (!message || !this.#isolate) return;
    if (message[0] === "reply") {
      this.#requests.settle(message[1]);
      this.#awaited.delete(message[1]);
    }
    this.#meter(this.#isolate);
    this.#follow(this.#isolate.turn(message));
  }

  /** Ends the run now. If its function has settled, that outcome stands. */
  stop(error: RunError): void {
    this.#end(this.#verdict ?? { error });
  }

  reply(requestId: number, reply: Reply): void {
    const bytesBefore = this.#requests.bytes;
    if (!this.#requests.add(requestId, reply)) return this.#outOfMemory();
    this.owner.memory.grew(this, Math.max(this.#requests.bytes - bytesBefore, 0));
    this.#deliver(["reply", requestId, reply]);
  }

  checkLimits(): void {
    if (this.#state === "in a turn" && this.#isolate?.disposed) this.#outOfMemory();
    else if (this.isOverCpuLimit()) this.stop(this.#cpuError());
  }

  post(message: GuestMessage): void {
    if (this.#state === "ended") return;
    switch (message[0]) {
      case "log":
        return this.#progress.log(message[1]);
      case "succeed": {
        const isDropped = message[1] === undefined && (message[2] === true || this.#awaited.any);
        return this.#settle({ result: message[1], warnings: isDropped ? [WORK_DROPPED] : undefined });
      }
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
    return this.#hostCalls().call(operation, args);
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
    return (this.#calls ??= new HostCalls(this, this.owner, this.#startedAt));
  }

  #request(requestId: number, operation: string, args: unknown[]): void {
    this.#onlyComputed = false;
    if (!this.#requests.add(requestId, args)) return this.#outOfMemory();
    this.#awaited.add(requestId, operation, args);
    const local = this.#hostCalls().request(operation, args);
    if (local) return void local.then((reply) => this.reply(requestId, reply));
    this.#progress.reportNow();
    if (!this.owner.send({ type: "request", id: this.id, requestId, operation, args }))
      this.reply(requestId, errorReply(new RangeError("The request is too large to send (ISOLATE_MEMORY_MB).")));
  }

  #deliver(message: HostMessage): void {
    if (this.#state === "ended") return;
    this.#inbox.push(message);
    this.#askForTurn();
  }

  #askForTurn(): void {
    if (this.#state !== "waiting" || this.#inbox.length === 0) return;
    if (this.isOverCpuLimit()) return this.stop(this.#cpuError());
    this.#state = "due";
    this.owner.turns.request(this);
  }

  #meter(isolate: WarmIsolate): void {
    this.#span = this.owner.cpu.begin(spanOf(this, () => isolate.heldMs()));
  }

  #follow(turn: Promise<void>): void {
    this.#state = "in a turn";
    this.#progress.turnStarted();
    this.#turn = turn.then(
      () => this.#turnEnded(),
      (error: Error) => this.#turnEnded(error),
    );
  }

  #turnEnded(error?: Error): void {
    if (this.#span) this.owner.cpu.end(this.#span);
    if (this.#state === "ended") return;
    if (!this.#isolate || this.#isolate.disposed) return this.#outOfMemory();
    if (error) return this.stop(engineError(error));
    this.#state = "waiting";
    if (this.isOverCpuLimit()) return this.#end({ error: this.#cpuError() });
    if (this.#verdict) return this.#end(this.#verdict);
    this.#onlyComputed = false;
    this.owner.memory.measured(this, this.#isolate.heapBytes() + this.#requests.bytes);
    this.owner.turns.end(this);
    this.#progress.turnEnded();
    this.#askForTurn();
    this.owner.paused(this);
  }

  /** The turn usually ends within microseconds, and may still report unhandled rejections. */
  #settle(verdict: Verdict): void {
    this.#verdict ??= verdict;
    this.#deadline.set(LINGER_MS, () => this.#end(verdict));
  }

  #memoryError(): RunError {
    return memoryLimitError(this.memoryLimit.mb, this.memoryLimit.setting);
  }

  #cpuError(): RunError {
    return cpuLimitError(this.compiled.limits?.cpuMs ?? 0);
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
    if (state === "in a turn") this.owner.cpu.sample();
    const runMs = state === "queued" ? 0 : performance.now() - this.#startedAt;
    const isolate = this.#isolate;
    const warm = isolate && isolate.runs > 0;
    const reused = isolate?.kind === "agent";
    const onlyComputed =
      this.#onlyComputed && !verdict.error && !this.bundle && this.owner.takesSlicesOf(this.compiled);
    this.report({ ...verdict, runMs, cpuMs: this.cpuMs, log: this.#progress.close(), warm, reused, onlyComputed });

    const unfinishedCall = this.#calls?.close();
    if (unfinishedCall) void this.expectToEnd(unfinishedCall);
    if (isolate && state !== "in a turn" && !isolate.disposed && !this.shed) {
      isolate.vacate(this.#requests.pending);
      this.owner.pool.giveBack(isolate);
    } else isolate?.dispose();
    if (state === "in a turn" && this.#turn) void this.releaseAfter(this.#turn);
    else this.release();
    this.#ended(this, warm === true);
  }
}

/** A turn was refused by V8, rather than failed by the guest. */
function engineError(error: Error): RunError {
  if (!(error instanceof CompileError)) return { code: "runtime_error", name: error.name, message: error.message };
  const [, message = error.message, position] = /^(.*) \[(.*)\]$/s.exec(error.message) ?? [];
  return { code: "syntax_error", name: "SyntaxError", message, stack: `    at ${position}` };
}
