import type { CompiledRun, EngineResult, ItemResult } from "@fnq/engine";
import type { GuestMessage, Reply, Success } from "@fnq/guest/channel";
import type { JsonText } from "@fnq/json";
import { LARGE_INPUT_BYTES, type RunError } from "@fnq/protocol";
import { inputBytes } from "../channel/messages.ts";
import { AssignedRun, type Assignment, type RunOwner } from "./assigned-run.ts";
import { type CpuSpan, spanOf } from "./cpu-meter.ts";
import { HostCalls } from "./host/host-calls.ts";
import { Progress } from "./progress.ts";
import type { Occupant, WarmIsolate } from "./warm-isolate.ts";

/** Logs are held back until the run has succeeded, so it must be short. A longer run gains little from reuse anyway. */
const LONGEST_MS = 250;
/** The part of that time in which further runs may start in the same turn. */
const STARTING_PART = 0.1;
const MOST_COMPANIONS = 31;

/** After "interrupted", the try was lost through no fault of its code. */
export type ReuseEnd = "succeeded" | "failed" | "too long" | "interrupted" | "stopped";

/** What a try needs of its runner, beside what every run does. */
export interface TryOwner extends RunOwner {
  /** Takes the tenant's waiting runs that `wanted` picks out of the start queue. */
  takeWaiting(tenant: string, wanted: (run: AssignedRun) => boolean): AssignedRun[];
  /** They are next in their tenant's line again. */
  putBack(runs: AssignedRun[]): void;
  tryEnded(run: ReusedContextRun, end: ReuseEnd): void;
}

/** Whether two runs differ only in their last layer of inputs. */
function areAlike(a: CompiledRun, b: CompiledRun): boolean {
  const isSameCode = a.reusableSource === b.reusableSource && a.bindings === b.bindings && a.profile === b.profile;
  const hasSameLimits = a.timeoutMs === b.timeoutMs && a.limits?.cpuMs === b.limits?.cpuMs;
  const last = a.inputs.length - 1;
  const hasSameInputs = b.inputs.length === last + 1 && a.inputs.every((it, at) => at === last || it === b.inputs[at]);
  return isSameCode && hasSameLimits && hasSameInputs && a.env === b.env && !a.items && !b.items;
}

/**
 * A try at a run in a reused context. Such code calls nothing outside, so unless it succeeds in one turn, within its
 * limits, the try is forgotten and the run is done in a fresh context.
 *
 * Getting into an isolate and out again costs more than most runs do. So a run that starts takes along the waiting runs
 * that are like it, as its companions, and they follow it in its turn. A slice brings all of its items in the same way.
 * Each has its own logs, times and result. If one runs away the turn is lost, and then all are done apart.
 */
export class ReusedContextRun extends AssignedRun implements Occupant {
  /** Its isolate had served a run before. */
  warm = false;
  declare protected readonly owner: TryOwner;
  readonly #progress: Progress;
  readonly #longestMs: number;
  /** For a companion, the run in whose turn it is. Only that one has the fields below. */
  #leader: ReusedContextRun | undefined;
  #companions: ReusedContextRun[] = [];
  #isolate: WarmIsolate | undefined;
  #turn: Promise<void> | undefined;
  #span: CpuSpan | undefined;
  #timer: NodeJS.Timeout | undefined;
  #tried: (Success | null)[] = [];
  #over = false;

  constructor(assignment: Assignment, owner: TryOwner) {
    super(assignment, owner);
    this.#progress = new Progress(this, owner);
    this.#longestMs = Math.min(LONGEST_MS, this.compiled.timeoutMs / 4);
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
    const { inputs, items } = this.compiled;
    const shared = items ? inputs : inputs.slice(0, -1);
    const layers = items ?? [this, ...this.#takeCompanions()].map((run) => run.compiled.inputs.at(-1) as JsonText);
    const withinMs = this.#longestMs * STARTING_PART;
    this.#turn = isolate.tryEach(this.compiled, { shared, layers, withinMs }, startClocks).then(
      () => this.#turnEnded(isolate),
      () => this.#turnEnded(undefined),
    );
  }

  stop(error: RunError): void {
    // It may have been given up already, and be waiting for its thread.
    this.report({ error, runMs: 0, cpuMs: 0 });
    (this.#leader ?? this).#giveUp("interrupted");
    this.owner.tryEnded(this, "stopped");
  }

  resume(): void {}

  reply(): void {}

  checkLimits(): void {
    if (!this.#isolate) return;
    const othersMs = this.compiled.items || this.#companions.length > 0 ? this.#longestMs * STARTING_PART : 0;
    if (this.#isolate.disposed || this.isOverCpuLimit(this.cpuMs - othersMs)) this.#giveUp("too long");
  }

  post(message: GuestMessage): void {
    if (message[0] === "tried") this.#tried = message[1];
  }

  call(operation: string, args: unknown[]): Reply {
    return new HostCalls(this, this.owner, this.assignedAt).call(operation, args);
  }

  unhandledRejection(): void {
    this.#giveUp("failed");
  }

  catastrophe(): void {
    this.#giveUp("too long");
  }

  #takeCompanions(): ReusedContextRun[] {
    let [runs, bytes] = [MOST_COMPANIONS, LARGE_INPUT_BYTES - inputBytes(this.compiled)];
    const isWanted = (run: AssignedRun): boolean =>
      runs > 0 &&
      run instanceof ReusedContextRun &&
      run.limitBytes === this.limitBytes &&
      areAlike(this.compiled, run.compiled) &&
      (bytes -= inputBytes(run.compiled)) > 0 &&
      !run.isExpired &&
      runs-- > 0;
    this.#companions = this.owner.takeWaiting(this.tenant, isWanted) as ReusedContextRun[];
    for (const run of this.#companions) [run.#leader, run.warm] = [this, true];
    return this.#companions;
  }

  /** Takes the isolate, if it is fit for another run. */
  #turnEnded(isolate: WarmIsolate | undefined): void {
    if (this.#span) this.owner.cpu.end(this.#span);
    if (!isolate) return this.#giveUp("failed");
    if (!this.#close()) return;
    const results = this.#results();
    const runs = [this, ...this.#companions.splice(0, results.length - 1)];
    for (const run of this.#companions) run.#leader = undefined;
    this.owner.putBack(this.#companions);
    const ends = this.compiled.items
      ? [this.#settle(results.some(Boolean) && { items: results, runMs: 0, cpuMs: 0 })]
      : runs.map((run, at) => run.#settle(results[at]));
    isolate.vacate(false);
    this.owner.pool.giveBack(isolate);
    this.release();
    runs.forEach((run, at) => this.owner.tryEnded(run, ends[at] as ReuseEnd));
  }

  /** The turn's CPU time is less than the time for which it held a thread, if that had to wait for a core. */
  #results(): (ItemResult | null)[] {
    const heldMs = this.#tried.reduce((sum, success) => sum + (success?.[0] ?? 0), 0);
    const rate = this.cpuMs < heldMs ? this.cpuMs / heldMs : 1;
    return this.#tried.map((success) => {
      if (!success || this.isOverCpuLimit(success[0] * rate)) return null;
      return { result: success[2], log: success[1], runMs: success[0], cpuMs: success[0] * rate };
    });
  }

  #settle(result: EngineResult | null | undefined | false): ReuseEnd {
    if (result) this.report({ ...result, warm: this.warm, reused: true });
    return result ? "succeeded" : "failed";
  }

  /** The runs start again only once the thread is back, so that one function cannot wedge two. */
  #giveUp(end: ReuseEnd): void {
    if (!this.#close() || !this.#turn) return;
    this.#isolate?.dispose();
    void this.releaseAfter(this.#turn).then(() => {
      for (const run of [this, ...this.#companions]) this.owner.tryEnded(run, end);
    });
    this.owner.paused(this);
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
