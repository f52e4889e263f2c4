// When a runner fills up, the tenant that holds most must give way, and nobody else. That takes knowing who holds what.
// An isolate can be measured only between turns, so a run is charged what it had at the end of its last one. Growth of
// the process that those figures do not explain is put down to the runs that are in a turn.
import { Budget } from "@fnq/budget";
import { MiB } from "@fnq/protocol";
import { LRUCache } from "lru-cache";
import { isSmallBesideLargest } from "../../small-tenant.ts";
import type { TurnTaker } from "./turn-limit.ts";

/**
 * Multiples of the runner's memory. The budget is such that one tenant alone can start runs until it has 60% of that,
 * which is enough for hundreds of small runs that wait. Together, tenants can until they have 75%.
 */
const BUDGET = 1.375;
const ALL_TENANTS = 0.75;
/**
 * A tenant's next runs are taken to be like its last large one, for a while. Otherwise each would be let in as a small
 * one, grow, and cost another its life, when it could have waited.
 */
const LARGE_RUN = { bytes: 16 * MiB, rememberedMs: 60_000 };
/** No thread fills new memory faster than this, which clears a run that has had little of the CPU. */
const BYTES_PER_CPU_MS = 4 * MiB;

export interface MemoryUser extends TurnTaker {
  /** What it is charged until it has been measured. */
  readonly expectedBytes: number;
}

interface Account {
  measured: number;
  measuredAtCpuMs: number;
  /** Its part of the growth that is not explained. */
  estimated: number;
  /** What more it is likely to take in its first turn. */
  promised: number;
  /** The run is over, and its memory is freed when its thread comes back. */
  ending: boolean;
}

const sizeOf = ({ measured, estimated }: Account): number => measured + estimated;
/** A run that only computes is given part of its neighbours' growth, so an estimate counts half in choosing whom to end. */
const blameOf = ({ measured, estimated }: Account): number => measured + Math.ceil(estimated / 2);

/** The memory that each tenant's started runs take in one runner. */
export class TenantMemory<Run extends MemoryUser> {
  readonly #budget: Budget;
  readonly #allTenantsBytes: number;
  readonly #accounts = new Map<Run, Account>();
  readonly #largeRuns = new LRUCache<string, number>({ max: 1000, ttl: LARGE_RUN.rememberedMs });
  #estimatedBytes = 0;
  #promisedBytes = 0;
  /** What the process takes beside its isolates. */
  #overheadBytes = 0;

  constructor(limitBytes: number) {
    this.#budget = new Budget(BUDGET * limitBytes);
    this.#allTenantsBytes = ALL_TENANTS * limitBytes;
  }

  get usedBytes(): number {
    return this.#budget.used;
  }

  get isEmpty(): boolean {
    return this.#accounts.size === 0;
  }

  hasRoom(run: Run): boolean {
    const budget = this.#budget;
    const bytes = this.#likelyBytes(run);
    const fits = budget.used === 0 || budget.used + this.#promisedBytes + bytes <= this.#allTenantsBytes;
    return (fits && budget.hasRoom(run.tenant, bytes)) || isSmallBesideLargest(budget, run.tenant, bytes);
  }

  open(run: Run): void {
    const account = { measured: 0, measuredAtCpuMs: 0, estimated: 0, promised: 0, ending: false };
    this.#accounts.set(run, account);
    this.#update(run, account, run.expectedBytes, 0);
    this.#promisedBytes += account.promised = this.#likelyBytes(run) - run.expectedBytes;
  }

  measured(run: Run, bytes: number): void {
    const account = this.#accounts.get(run);
    if (!account) return;
    if (bytes >= LARGE_RUN.bytes) this.#largeRuns.set(run.tenant, bytes);
    this.#promisedBytes -= account.promised;
    account.promised = 0;
    account.measuredAtCpuMs = run.cpuMs;
    this.#update(run, account, bytes, 0);
  }

  /** For what the runner holds for a run outside its isolate. */
  grew(run: Run, bytes: number): void {
    const account = this.#accounts.get(run);
    if (account) this.#update(run, account, account.measured + bytes, account.estimated);
  }

  ending(run: Run): void {
    const account = this.#accounts.get(run);
    if (account) account.ending = true;
  }

  close(run: Run): void {
    this.measured(run, 0);
    this.#accounts.delete(run);
  }

  /** `bytes` is all that the process takes, but for its idle isolates. */
  attribute(bytes: number, inTurn: Run[]): void {
    const unexplained = Math.max(bytes - (this.#budget.used - this.#estimatedBytes), 0);
    this.#overheadBytes = inTurn.length === 0 ? unexplained : Math.min(this.#overheadBytes, unexplained);
    const growth = unexplained - this.#overheadBytes;
    // Only a built-in that cannot be interrupted gets far past its run's limit, so such a run takes all the blame.
    const unstoppable = inTurn.filter((run) => this.#accounts.get(run)?.ending);
    const each = growth / (unstoppable.length || inTurn.length);
    for (const run of inTurn) {
      const account = this.#accounts.get(run);
      if (!account) continue;
      const possible = Math.min(
        run.limitBytes - account.measured,
        (run.cpuMs - account.measuredAtCpuMs) * BYTES_PER_CPU_MS,
      );
      const most = account.ending ? Infinity : unstoppable.length > 0 ? 0 : possible;
      this.#update(run, account, account.measured, Math.floor(Math.max(Math.min(each, most), 0)));
    }
  }

  byTenant(): [tenant: string, bytes: number][] {
    const tenants = new Set(this.#accounts.keys().map(({ tenant }) => tenant));
    return [...tenants].map((tenant) => [tenant, this.#budget.heldBy(tenant)]);
  }

  /** The runs to end so that `bytes` are freed: one by one, the largest run of the tenant that holds most. */
  toFree(bytes: number): Run[] {
    let toGo = this.#accounts.values().reduce((rest, account) => rest - (account.ending ? sizeOf(account) : 0), bytes);
    const candidates = new Map(this.#largestFirst());
    const blame = new Budget(0);
    for (const [{ tenant }, account] of candidates) blame.take(tenant, blameOf(account));
    const chosen: Run[] = [];
    while (toGo > 0) {
      const largest = blame.largestTenant();
      const [run, account] = candidates.entries().find(([{ tenant }]) => tenant === largest) ?? [];
      if (!run || !account) break;
      chosen.push(run);
      candidates.delete(run);
      blame.release(run.tenant, blameOf(account));
      toGo -= sizeOf(account);
    }
    return chosen;
  }

  /** The runs of one tenant to end, largest first, so that the rest take at most `bytes`. */
  toShrink(tenant: string, bytes: number): Run[] {
    const own = this.#largestFirst().filter(([run]) => run.tenant === tenant);
    let held = own.reduce((sum, [, account]) => sum + sizeOf(account), 0);
    const chosen: Run[] = [];
    for (const [run, account] of own) {
      if (held <= bytes) break;
      chosen.push(run);
      held -= sizeOf(account);
    }
    return chosen;
  }

  #likelyBytes({ tenant, expectedBytes }: Run): number {
    return Math.max(expectedBytes, this.#largeRuns.get(tenant) ?? 0);
  }

  #largestFirst(): [Run, Account][] {
    return [...this.#accounts].filter(([, { ending }]) => !ending).sort(([, a], [, b]) => blameOf(b) - blameOf(a));
  }

  #update({ tenant }: Run, account: Account, measured: number, estimated: number): void {
    this.#budget.take(tenant, measured + estimated - sizeOf(account));
    this.#estimatedBytes += estimated - account.estimated;
    account.measured = measured;
    account.estimated = estimated;
  }
}
