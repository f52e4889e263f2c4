/** What a worker takes on even when nothing is getting done. */
const LEAST = 32;
const PERIOD_MS = 100;

/**
 * How many runs a worker should hold. Runs that wait for a timer or a server cost no CPU. Of the rest
 * it wants what it has lately got through in a tenth of a second, so that a backlog of heavy runs
 * stays in Redis, where another worker can take it.
 */
export class Appetite {
  /** Runs that are waiting for something other than the CPU. */
  waiting = 0;
  #period = 0;
  #thisPeriod = 0;
  #lastPeriod = 0;

  /** A run has ended, or has started to wait. */
  gotThrough(): void {
    this.#roll();
    this.#thisPeriod++;
  }

  get runs(): number {
    this.#roll();
    return this.waiting + Math.max(LEAST, this.#thisPeriod, this.#lastPeriod);
  }

  #roll(): void {
    const period = Math.floor(performance.now() / PERIOD_MS);
    if (period === this.#period) return;
    this.#lastPeriod = period === this.#period + 1 ? this.#thisPeriod : 0;
    this.#thisPeriod = 0;
    this.#period = period;
  }
}
