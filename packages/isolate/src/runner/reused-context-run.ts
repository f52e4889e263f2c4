import type { ItemResult } from "@fnq/engine";
import type { GuestMessage, Reply, Success } from "@fnq/guest/channel";
import type { RunError } from "@fnq/protocol";
import { AssignedRun, type Assignment, type RunOwner } from "./assigned-run.ts";
import { type CpuAccount, type CpuSpan, spanOf } from "./cpu-meter.ts";
import { HostCalls } from "./host/host-calls.ts";
import { Progress } from "./progress.ts";
import { tryLimits } from "./try-limits.ts";
import type { Occupant, WarmIsolate } from "./warm-isolate.ts";

export type ReuseEnd = "succeeded" | "failed" | "too long" | "stopped";

/**
 * A try at a run in a reused context. Such code calls nothing outside, so unless it succeeds in one turn, within its
 * limits, the try is forgotten and the run is done in a fresh context.
 *
 * A slice's items are tried one after another in that one turn, each with its own logs, times and result. If one of
 * them runs away the turn is lost, and the worker then has them all done apart.
 */
export class ReusedContextRun extends AssignedRun implements Occupant {
  /** Its isolate had served a run before. */
  warm = false;
  readonly #ended: (run: ReusedContextRun, end: ReuseEnd) => void;
  readonly #progress: Progress;
  readonly #longestMs: number;
  readonly #startingMs: number;
  #isolate: WarmIsolate | undefined;
  #turn: Promise<void> | undefined;
  #span: CpuSpan | undefined;
  #timer: NodeJS.Timeout | undefined;
  #tried: (Success | null)[] = [];
  /** Those of the run that last made one. No other may reach its objects. */
  #calls: { place: number; served: HostCalls } | undefined;
  /** The CPU time of each run's calls, by its place. */
  readonly #callers: CpuAccount[] = [];
  #over = false;

  constructor(assignment: Assignment, owner: RunOwner, ended: (run: ReusedContextRun, end: ReuseEnd) => void) {
    super(assignment, owner);
    this.#ended = ended;
    this.#progress = new Progress(this, owner);
    ({ longestMs: this.#longestMs, startingMs: this.#startingMs } = tryLimits(this.compiled));
  }

  start(): void {
    const isolate = (this.#isolate = this.owner.pool.take(this.tenant, "reused", this.memoryLimit.mb));
    isolate.occupant = this;
    this.warm = isolate.runs > 0;
    this.#progress.turnStarted();
    const startClocks = (): void => {
      if (this.#over) return;
      this.#timer = setTimeout(() => this.#giveUp("too long"), this.#longestMs);
      this.#span = this.owner.cpu.begin(spanOf(this, () => isolate.heldMs()));
    };
    this.#turn = isolate.tryEach(this.compiled, this.#startingMs, startClocks).then(
      () => this.#turnEnded(isolate),
      () => this.#turnEnded(undefined),
    );
  }

  stop(error: RunError): void {
    // It may have been given up already, and be waiting for its thread.
    this.report({ error, runMs: 0, cpuMs: 0 });
    if (this.#close()) void this.#dispose();
    this.#ended(this, "stopped");
  }

  resume(): void {}

  reply(): void {}

  checkLimits(): void {
    const cpuMs = this.cpuMs - this.#startingMs + (this.#callers.at(-1)?.cpuMs ?? 0);
    if (this.#isolate?.disposed || this.isOverCpuLimit(cpuMs)) this.#giveUp("too long");
  }

  post(message: GuestMessage): void {
    if (message[0] === "tried") this.#tried = message[1];
  }

  call(operation: string, args: unknown[], place = 0): Reply {
    if (this.#calls?.place !== place) {
      const caller = { tenant: this.tenant, limitBytes: this.limitBytes, cpuMs: 0 };
      this.#callers[place] = caller;
      this.#calls = { place, served: new HostCalls(caller, this.owner, this.assignedAt) };
    }
    return this.#calls.served.call(operation, args);
  }

  unhandledRejection(): void {
    this.#giveUp("failed");
  }

  catastrophe(): void {
    this.#giveUp("too long");
  }

  /** Takes the isolate, if it is fit for another run. */
  #turnEnded(isolate: WarmIsolate | undefined): void {
    if (this.#span) this.owner.cpu.end(this.#span);
    if (!isolate) return this.#giveUp("failed");
    if (!this.#close()) return;
    const items = this.#results();
    const first = items.find((item) => item !== null);
    const result = first && this.compiled.items ? { items, runMs: 0, cpuMs: 0 } : first;
    if (result) this.report({ ...result, warm: this.warm, reused: true, onlyComputed: true });
    isolate.vacate(false);
    this.owner.pool.giveBack(isolate);
    this.release();
    this.#ended(this, result ? "succeeded" : "failed");
  }

  /** The turn's CPU time is less than the time for which it held a thread, if that had to wait for a core. */
  #results(): (ItemResult | null)[] {
    const heldMs = this.#tried.reduce((sum, success) => sum + (success?.[0] ?? 0), 0);
    const rate = this.cpuMs < heldMs ? this.cpuMs / heldMs : 1;
    return this.#tried.map((success, place) => {
      if (!success) return null;
      const [[ownMs, log, result], callsMs] = [success, this.#callers[place]?.cpuMs ?? 0];
      const cpuMs = ownMs * rate + callsMs;
      return this.isOverCpuLimit(cpuMs) ? null : { result, log, runMs: ownMs + callsMs, cpuMs };
    });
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

  /** True for the first caller only. */
  #close(): boolean {
    if (this.#over) return false;
    this.#over = true;
    clearTimeout(this.#timer);
    this.#progress.close();
    return true;
  }
}
