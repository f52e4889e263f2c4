/** More would only take turns on the same core, each in an isolate of its own with colder caches. */
const STARTING_AT_ONCE = 2;

interface Startable {
  readonly tenant: string;
  start(): void;
}

/**
 * Starts runs a few at a time, tenant by tenant. Most end within a millisecond, so a handful of warm
 * isolates serve hundreds of callers. A run that waits, or takes longer, makes way for the next.
 */
export class StartQueue<Run extends Startable> {
  /** The tenant whose turn is next comes first. */
  readonly #byTenant = new Map<string, Set<Run>>();
  readonly #starting = new Set<Run>();
  readonly #hasRoom: () => boolean;
  #waiting = 0;

  constructor(hasRoom: () => boolean) {
    this.#hasRoom = hasRoom;
  }

  get waiting(): number {
    return this.#waiting;
  }

  add(run: Run): void {
    this.#byTenant.set(run.tenant, (this.#byTenant.get(run.tenant) ?? new Set<Run>()).add(run));
    this.#waiting++;
    this.startNext();
  }

  makeWay(run: Run): void {
    if (this.#starting.delete(run)) this.startNext();
  }

  remove(run: Run): void {
    this.#unqueue(run);
    this.makeWay(run);
  }

  takeAll(): Run[] {
    const runs = [...this.#byTenant.values()].flatMap((runs) => [...runs]);
    this.#byTenant.clear();
    this.#waiting = 0;
    return runs;
  }

  startNext(): void {
    while (this.#starting.size < STARTING_AT_ONCE && this.#hasRoom()) {
      const [runs] = this.#byTenant.values();
      const [run] = runs ?? [];
      if (!runs || !run) return;
      this.#byTenant.delete(run.tenant);
      this.#byTenant.set(run.tenant, runs);
      this.#unqueue(run);
      this.#starting.add(run);
      run.start();
    }
  }

  #unqueue(run: Run): void {
    const runs = this.#byTenant.get(run.tenant);
    if (runs?.delete(run)) this.#waiting--;
    if (runs?.size === 0) this.#byTenant.delete(run.tenant);
  }
}
