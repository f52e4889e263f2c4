// A worker's prefetch: how many runs that need the CPU it should hold at once.
//
// A worker has hundreds of slots, because most runs spend their time waiting for a server or a timer. If it filled them
// all with runs that compute, they would queue on the worker, where a new worker cannot take them and a quiet tenant
// cannot pass them. So it asks for only as many as it has lately got through in a tenth of a second, and the rest of a
// backlog stays in Redis.

/** What a worker takes on even when nothing is getting done. */
const LEAST = 32;
const PERIOD_MS = 100;

export class Prefetch {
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
    return Math.max(LEAST, this.#thisPeriod, this.#lastPeriod);
  }

  #roll(): void {
    const period = Math.floor(performance.now() / PERIOD_MS);
    if (period === this.#period) return;
    this.#lastPeriod = period === this.#period + 1 ? this.#thisPeriod : 0;
    this.#thisPeriod = 0;
    this.#period = period;
  }
}
