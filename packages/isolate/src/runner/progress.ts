/** A run that ends sooner costs one message. After this, the worker gets its logs and knows that it runs. */
const REPORT_AFTER_MS = 10;

export interface ProgressListener {
  /** `busy` means that the author's code has been running without a break. */
  report(busy: boolean, log: string): void;
  /** The run is not a short one. */
  lasting(): void;
}

/** Gathers one run's log, and decides when the worker hears of it and of how busy the run is. */
export class Progress {
  readonly #maxLogChars: number;
  readonly #listener: ProgressListener;
  #log = "";
  #turnStartedAt: number | undefined;
  #reportedBusy = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(maxLogChars: number, listener: ProgressListener) {
    this.#maxLogChars = maxLogChars;
    this.#listener = listener;
  }

  log(text: string): void {
    if (this.#log.length <= this.#maxLogChars) this.#log += text;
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
    this.#reportedBusy = performance.now() - (this.#turnStartedAt ?? Infinity) >= REPORT_AFTER_MS - 1;
    this.#listener.report(this.#reportedBusy, this.#log);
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
      this.#listener.lasting();
      this.reportNow();
      if (this.#turnStartedAt !== undefined && !this.#reportedBusy) this.#reportSoon();
    }, REPORT_AFTER_MS);
  }
}
