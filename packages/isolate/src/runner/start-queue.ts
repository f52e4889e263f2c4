// A runner may be handed hundreds of runs at once. Started together, each would need an isolate of its own, with cold
// caches, and heavy ones would spend their timeouts waiting for the CPU. So runs wait here, and start two at a time.
// Most end within a millisecond, which lets a handful of warm isolates serve them all. One that waits for something, or
// computes for longer, makes way for the next. Tenants take turns, and one with several busy runs is slowed down.
import { TenantLines } from "./tenant-lines.ts";

/** More would only take turns on the same core. */
const STARTING_AT_ONCE = 2;
/**
 * The addon gives the main thread one finished turn after another, and each starts the next run. With a long line the
 * event loop would not come round until it was empty, and no reply, or other tenant's run, would be read meanwhile.
 */
const STARTS_IN_A_ROW = 4;
/** A tenant with several busy runs starts its next this much later for each of them, unless they end sooner. */
const HOLD_MS = 100;

interface Startable {
  readonly tenant: string;
  /** Nearly all of its work is on the main thread, so another beside it would only take its place in the cache. */
  readonly startsAlone?: boolean;
}

/** The runs that a runner has been given and has not started. */
export class StartQueue<Run extends Startable> {
  readonly #lines = new TenantLines<Run>();
  readonly #starting = new Set<Run>();
  readonly #busy = new Map<string, { runs: Set<Run>; since: number }>();
  readonly #mayGo: (run: Run) => boolean;
  readonly #start: (run: Run) => void;
  #startedInARow = 0;

  constructor(mayStart: (run: Run) => boolean, start: (run: Run) => void) {
    this.#mayGo = (run) => !this.#isHeld(run.tenant) && mayStart(run);
    this.#start = start;
  }

  get waiting(): number {
    return this.#lines.size;
  }

  /** Runs are waiting only for the short ones ahead of them. */
  get flowing(): boolean {
    return this.waiting > 0 && this.#isPaused;
  }

  waitingOf(tenant: string): number {
    return this.#lines.sizeOf(tenant);
  }

  waitingRuns(): Run[] {
    return this.#lines.items();
  }

  /** `first` puts it ahead of its own tenant's other runs. */
  add(run: Run, { first = false } = {}): void {
    this.#lines[first ? "addFirst" : "add"](run.tenant, run);
    this.startNext();
  }

  makeWay(run: Run): void {
    this.#starting.delete(run);
    this.startNext();
  }

  setBusy(run: Run, isBusy: boolean): void {
    const runs = this.#busy.get(run.tenant)?.runs;
    if (isBusy && !runs?.has(run))
      this.#busy.set(run.tenant, { runs: (runs ?? new Set<Run>()).add(run), since: performance.now() });
    if (!isBusy && runs?.delete(run) && runs.size === 0) this.#busy.delete(run.tenant);
  }

  /** Forgets a run, waiting or started. It starts no other. */
  remove(run: Run): void {
    this.#lines.delete(run.tenant, run);
    this.#starting.delete(run);
    this.setBusy(run, false);
  }

  /** Its owner calls this now and then too, as a hold ends with time. */
  startNext(): void {
    while (!this.#isPaused) {
      const run = this.#lines.takeNext(this.#mayGo);
      if (!run) return;
      if (this.#startedInARow++ === 0) setImmediate(this.#loopCameRound);
      this.#starting.add(run);
      this.#start(run);
    }
  }

  get #isPaused(): boolean {
    const [starting] = this.#starting;
    const isFull = this.#starting.size >= (starting?.startsAlone ? 1 : STARTING_AT_ONCE);
    return isFull || this.#startedInARow >= STARTS_IN_A_ROW;
  }

  readonly #loopCameRound = (): void => {
    this.#startedInARow = 0;
    this.startNext();
  };

  #isHeld(tenant: string): boolean {
    const busy = this.#busy.get(tenant);
    return busy !== undefined && busy.runs.size > 1 && performance.now() - busy.since < HOLD_MS * busy.runs.size;
  }
}
