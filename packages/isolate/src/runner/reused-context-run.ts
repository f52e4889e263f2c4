import type { EngineResult } from "@fnq/engine";
import type { GuestMessage, Reply } from "@fnq/guest/channel";
import type { RunError } from "@fnq/protocol";
import { AssignedRun, type Assignment, type RunOwner } from "./assigned-run.ts";
import { type CpuSpan, spanOf } from "./cpu-meter.ts";
import { HostCalls } from "./host/host-calls.ts";
import { Progress } from "./progress.ts";
import type { Occupant, WarmIsolate } from "./warm-isolate.ts";

/** Logs are held back until the run has succeeded, so it must be short. A longer run gains little from reuse anyway. */
const LONGEST_MS = 250;

export type ReuseEnd = "succeeded" | "failed" | "too long" | "stopped";

/**
 * A try at a run in a reused context. Such code calls nothing outside, so unless it succeeds in one turn, within its
 * limits, the try is forgotten and the run is done in a fresh context.
 */
export class ReusedContextRun extends AssignedRun implements Occupant {
  /** Its isolate had served a run before. */
  warm = false;
  readonly #ended: (run: ReusedContextRun, end: ReuseEnd) => void;
  readonly #progress: Progress;
  #isolate: WarmIsolate | undefined;
  #turn: Promise<void> | undefined;
  #span: CpuSpan | undefined;
  #timer: NodeJS.Timeout | undefined;
  #log = "";
  #success: { result: string | undefined } | undefined;
  #startedAt = 0;
  #over = false;

  constructor(assignment: Assignment, owner: RunOwner, ended: (run: ReusedContextRun, end: ReuseEnd) => void) {
    super(assignment, owner);
    this.#ended = ended;
    this.#progress = new Progress(this, owner);
  }

  start(): void {
    const { timeoutMs, reusableSource = "" } = this.compiled;
    const isolate = (this.#isolate = this.owner.pool.take(this.tenant, "reused", this.memoryLimit.mb));
    isolate.occupant = this;
    this.warm = isolate.runs > 0;
    this.#startedAt = performance.now();
    this.#progress.turnStarted();
    const startClocks = (): void => {
      if (this.#over) return;
      this.#timer = setTimeout(() => this.#giveUp("too long"), Math.min(LONGEST_MS, timeoutMs / 4));
      this.#span = this.owner.cpu.begin(spanOf(this, () => isolate.heldMs()));
    };
    this.#turn = isolate.start(reusableSource, this.compiled, startClocks).then(
      () => this.#turnEnded(isolate),
      () => this.#turnEnded(undefined),
    );
  }

  stop(error: RunError): void {
    // It may have been given up already, and be waiting for its thread.
    this.#report({ error });
    if (this.#close()) void this.#dispose();
    this.#ended(this, "stopped");
  }

  resume(): void {}

  reply(): void {}

  checkLimits(): void {
    if (this.#isolate?.disposed || this.isOverCpuLimit) this.#giveUp("too long");
  }

  post(message: GuestMessage): void {
    if (message[0] === "log") this.#log += message[1];
    if (message[0] === "succeed") this.#success = { result: message[1] };
  }

  call(operation: string, args: unknown[]): Reply {
    return new HostCalls(this, this.owner, this.#startedAt).call(operation, args);
  }

  unhandledRejection(): void {
    this.#success = undefined;
  }

  catastrophe(): void {
    this.#giveUp("too long");
  }

  /** Takes the isolate, if it is fit for another run. */
  #turnEnded(isolate: WarmIsolate | undefined): void {
    if (this.#span) this.owner.cpu.end(this.#span);
    if (!isolate) return this.#giveUp("failed");
    if (!this.#close()) return;
    const success = this.isOverCpuLimit ? undefined : this.#success;
    if (success) this.#report(success);
    isolate.vacate(false);
    this.owner.pool.giveBack(isolate);
    this.release();
    this.#ended(this, success ? "succeeded" : "failed");
  }

  /** The run starts again only once the thread is back, so that one function cannot wedge two. */
  #giveUp(end: ReuseEnd): void {
    if (!this.#close()) return;
    void this.#dispose().then(() => this.#ended(this, end));
    this.owner.paused(this);
  }

  async #dispose(): Promise<void> {
    this.#isolate?.dispose();
    if (this.#turn) await this.releaseAfter(this.#turn);
  }

  #report(verdict: Pick<EngineResult, "result" | "error">): void {
    const runMs = this.#isolate ? performance.now() - this.#startedAt : 0;
    this.report({ ...verdict, runMs, cpuMs: this.cpuMs, log: this.#log, warm: this.warm, reused: !verdict.error });
  }

  /** True for the first caller only. */
  #close(): boolean {
    if (this.#over) return false;
    this.#over = true;
    clearTimeout(this.#timer);
    this.#progress.close();
    return true;
  }
}
