/** Other processes' scripts set due times too, and this process learns of those only by sweeping. */
const LONGEST_PAUSE_MS = 1000;
const SHORTEST_PAUSE_MS = 10;
const RETRY_MS = 100;
/** A sweep that has had no answer for 4 s is taken as a sign that Redis has gone. */
const [TICK_MS, SILENT_TICKS] = [250, 16];

export interface Swept {
  /** Runs lua/sweep.lua. */
  sweep(): Promise<unknown>;
  sweepFailed(error: unknown): void;
  /** Redis has not answered for a long time. */
  silent(): void;
}

/**
 * Has Redis do what is due in one partition: end runs that are past a deadline, take runs from dead workers, and so on.
 * Every script's reply says when it next needs a sweep, so deadlines are kept closely and an idle partition costs little.
 */
export class Sweeper {
  readonly #swept: Swept;
  #timer: NodeJS.Timeout | undefined;
  #dueAt = Infinity;
  #sweeping = false;
  #silentTicks = 0;
  #stopped = false;

  constructor(swept: Swept) {
    this.#swept = swept;
  }

  /** Also a sign that Redis is answering. */
  sweepWithin(ms: number): void {
    this.#silentTicks = 0;
    const delayMs = Math.min(Math.max(ms, SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS);
    const dueAt = performance.now() + delayMs;
    if (this.#stopped || dueAt >= this.#dueAt) return;
    this.#dueAt = dueAt;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => void this.#sweep(), delayMs);
  }

  stop(): void {
    this.#stopped = true;
    clearTimeout(this.#timer);
  }

  async #sweep(): Promise<void> {
    this.#dueAt = Infinity;
    // The reply to the sweep that is out says when the next is due.
    if (this.#sweeping) return;
    this.#sweeping = true;
    // Counted in ticks, so that a process that was itself paused does not blame Redis.
    const watch = setInterval(() => ++this.#silentTicks % SILENT_TICKS || this.#swept.silent(), TICK_MS).unref();
    try {
      await this.#swept.sweep();
    } catch (error) {
      this.#swept.sweepFailed(error);
      this.sweepWithin(RETRY_MS);
    } finally {
      clearInterval(watch);
      this.#sweeping = false;
    }
  }
}
