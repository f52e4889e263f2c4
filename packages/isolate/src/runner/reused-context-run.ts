import type { CompiledRun, EngineResult } from "@fnq/engine";
import type { GuestMessage, Reply } from "@fnq/guest/channel";
import type { RunError } from "@fnq/protocol";
import { expectToEnd, type AssignedRun, type RunOwner } from "./assigned-run.ts";
import { HostCalls } from "./host/host-calls.ts";
import { Progress } from "./progress.ts";
import type { Occupant, WarmIsolate } from "./warm-isolate.ts";

/** Logs are held back until a run has succeeded, so it must be short. A longer run has no use for it anyway. */
const LONGEST_MS = 250;

export type ReuseEnd = "succeeded" | "failed" | "too long" | "stopped";

/**
 * A try at a run in a reused context. Such code calls nothing outside, so unless it succeeds in one
 * turn, the try is forgotten and the run is done in a fresh context.
 */
export class ReusedContextRun implements AssignedRun, Occupant {
  readonly id: number;
  readonly compiled: CompiledRun;
  /** Its isolate had served a run before. */
  warm = false;
  readonly #owner: RunOwner;
  readonly #ended: (run: ReusedContextRun, end: ReuseEnd) => void;
  readonly #progress: Progress;
  #isolate: WarmIsolate | undefined;
  #turn: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #log = "";
  #success: { result: string | undefined } | undefined;
  #startedAt = 0;
  #cpuAtStart = 0;
  #over = false;

  constructor(
    id: number,
    compiled: CompiledRun,
    owner: RunOwner,
    ended: (run: ReusedContextRun, end: ReuseEnd) => void,
  ) {
    this.id = id;
    this.compiled = compiled;
    this.#owner = owner;
    this.#ended = ended;
    this.#progress = new Progress(this, owner);
  }

  start(): void {
    const { tenant, timeoutMs, reusableSource = "" } = this.compiled;
    const isolate = (this.#isolate = this.#owner.pool.take(tenant, "reused"));
    isolate.occupant = this;
    this.warm = isolate.runs > 0;
    this.#startedAt = performance.now();
    this.#cpuAtStart = isolate.cpuMs() ?? 0;
    this.#progress.turnStarted();
    const startClock = (): void => {
      if (!this.#over) this.#timer = setTimeout(() => this.#giveUp("too long"), Math.min(LONGEST_MS, timeoutMs / 4));
    };
    this.#turn = isolate.start(reusableSource, this.compiled, startClock).then(
      () => this.#turnEnded(isolate),
      () => this.#giveUp("failed"),
    );
  }

  stop(error: RunError): void {
    // It may have been given up already, and be waiting for its thread.
    this.#report({ error });
    if (this.#close()) void this.#dispose();
    this.#ended(this, "stopped");
  }

  reply(): void {}

  checkMemory(): void {
    if (this.#isolate?.disposed) this.#giveUp("too long");
  }

  post(message: GuestMessage): void {
    if (message[0] === "log") this.#log += message[1];
    if (message[0] === "succeed") this.#success = { result: message[1] };
  }

  call(operation: string, args: unknown[]): Reply {
    return new HostCalls(this.#owner.config.isolateMemoryMb, this.#startedAt).call(operation, args);
  }

  unhandledRejection(): void {
    this.#success = undefined;
  }

  catastrophe(): void {
    this.#giveUp("too long");
  }

  #turnEnded(isolate: WarmIsolate): void {
    if (!this.#close()) return;
    const success = this.#success;
    if (success) this.#report(success);
    isolate.vacate(false);
    this.#owner.pool.giveBack(isolate);
    this.#ended(this, success ? "succeeded" : "failed");
  }

  /** The run starts again only once the thread is back, so that one function cannot wedge two. */
  #giveUp(end: ReuseEnd): void {
    if (!this.#close()) return;
    void this.#dispose().then(() => this.#ended(this, end));
    this.#owner.paused(this);
  }

  #dispose(): Promise<void> {
    this.#isolate?.dispose();
    return expectToEnd(this.#turn, () => this.#owner.wedged(this.compiled.tenant));
  }

  #report(verdict: Pick<EngineResult, "result" | "error">): void {
    const runMs = this.#isolate ? performance.now() - this.#startedAt : 0;
    const cpuMs = (this.#isolate?.cpuMs() ?? this.#cpuAtStart) - this.#cpuAtStart;
    this.#owner.send({
      type: "done",
      id: this.id,
      result: { ...verdict, runMs, cpuMs, log: this.#log, warm: this.warm, reused: !verdict.error },
    });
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
