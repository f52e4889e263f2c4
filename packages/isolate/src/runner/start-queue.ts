/** More would only take turns on the same core, each in an isolate of its own with colder caches. */
const STARTING_AT_ONCE = 2;
/** A tenant with several busy runs starts its next this much later for each of them, unless they end sooner. */
const HOLD_MS = 100;

interface Startable {
  readonly compiled: { readonly tenant: string };
  start(): void;
}

/**
 * Starts runs a few at a time, tenant by tenant. Most end within a millisecond, so a handful of warm
 * isolates serve hundreds of callers. A run that waits, or takes longer, makes way for the next.
 * Heavy runs are spaced out: started together, each would spend its timeout waiting for the CPU.
 */
export class StartQueue<Run extends Startable> {
  /** The tenant whose turn is next comes first. */
  readonly #byTenant = new Map<string, Set<Run>>();
  readonly #starting = new Set<Run>();
  readonly #busy = new Map<string, { runs: Set<Run>; since: number }>();
  readonly #hasRoom: () => boolean;
  #waiting = 0;

  constructor(hasRoom: () => boolean) {
    this.#hasRoom = hasRoom;
  }

  get waiting(): number {
    return this.#waiting;
  }

  /** Runs are waiting only for the short ones ahead of them. */
  get flowing(): boolean {
    return this.#waiting > 0 && this.#starting.size >= STARTING_AT_ONCE;
  }

  waitingOf(tenant: string): number {
    return this.#byTenant.get(tenant)?.size ?? 0;
  }

  add(run: Run): void {
    const { tenant } = run.compiled;
    this.#byTenant.set(tenant, (this.#byTenant.get(tenant) ?? new Set<Run>()).add(run));
    this.#waiting++;
    this.startNext();
  }

  makeWay(run: Run): void {
    this.#starting.delete(run);
    this.startNext();
  }

  setBusy(run: Run, isBusy: boolean): void {
    const { tenant } = run.compiled;
    const runs = this.#busy.get(tenant)?.runs;
    if (isBusy && !runs?.has(run))
      this.#busy.set(tenant, { runs: (runs ?? new Set<Run>()).add(run), since: performance.now() });
    if (!isBusy && runs?.delete(run) && runs.size === 0) this.#busy.delete(tenant);
  }

  remove(run: Run): void {
    this.#unqueue(run);
    this.setBusy(run, false);
    this.makeWay(run);
  }

  takeAll(): Run[] {
    const runs = [...this.#byTenant.values()].flatMap((runs) => [...runs]);
    this.#byTenant.clear();
    this.#waiting = 0;
    return runs;
  }

  /** Its owner calls this now and then too, as a hold ends with time. */
  startNext(): void {
    for (const [tenant, runs] of this.#byTenant) {
      if (this.#starting.size >= STARTING_AT_ONCE || !this.#hasRoom()) return;
      const [run] = runs;
      if (!run || this.#isHeld(tenant)) continue;
      // To the back of the line, where this loop will meet it again.
      this.#byTenant.delete(tenant);
      this.#byTenant.set(tenant, runs);
      this.#unqueue(run);
      this.#starting.add(run);
      run.start();
    }
  }

  #isHeld(tenant: string): boolean {
    const busy = this.#busy.get(tenant);
    return busy !== undefined && busy.runs.size > 1 && performance.now() - busy.since < HOLD_MS * busy.runs.size;
  }

  #unqueue(run: Run): void {
    const runs = this.#byTenant.get(run.compiled.tenant);
    if (runs?.delete(run)) this.#waiting--;
    if (runs?.size === 0) this.#byTenant.delete(run.compiled.tenant);
  }
}
