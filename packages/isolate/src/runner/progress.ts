import type { AssignedRun, RunOwner } from "./assigned-run.ts";

/** A run that ends sooner costs one message. After this, the worker gets its logs and knows that it runs. */
const REPORT_AFTER_MS = 10;

/** Gathers one run's log, and decides when the worker hears of it and of how busy the run is. */
export class Progress {
  readonly #run: AssignedRun;
  readonly #owner: RunOwner;
  #log = "";
  #turnStartedAt: number | undefined;
  #reported = false;
  #reportedBusy = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(run: AssignedRun, owner: RunOwner) {
    this.#run = run;
    this.#owner = owner;
  }

  log(text: string): void {
    // One character too many tells the worker that there was more.
    this.#log += text.slice(0, this.#owner.config.limits.stdoutChars + 1 - this.#log.length);
    this.#reportSoon();
  }

  turnStarted(): void {
    this.#turnStartedAt = performance.now();
    this.#reportSoon();
  }

  turnEnded(): void {
    this.#turnStartedAt = undefined;
    if (this.#reportedBusy) this.reportNow();
  }

  reportNow(): void {
    this.#reported = true;
    this.#reportedBusy = performance.now() - (this.#turnStartedAt ?? Infinity) >= REPORT_AFTER_MS - 1;
    this.#owner.busy(this.#run, this.#reportedBusy);
    this.#owner.send({ type: "progress", id: this.#run.id, busy: this.#reportedBusy, log: this.#log });
    this.#log = "";
  }

  /** Gives what has been logged and not reported. */
  close(): string {
    clearTimeout(this.#timer);
    return this.#log;
  }

  #reportSoon(): void {
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      if (this.#log || this.#turnStartedAt !== undefined || !this.#reported) this.reportNow();
      this.#owner.paused(this.#run);
      if (this.#turnStartedAt !== undefined && !this.#reportedBusy) this.#reportSoon();
    }, REPORT_AFTER_MS);
  }
}
