// Platforms bill by CPU time, but nothing measures it for one run. isolated-vm counts the time for which an isolate
// holds a thread, which grows when threads wait for a core. The kernel counts true CPU time, but only by thread, and
// neither isolated-vm nor Node says which thread does what. So the two are combined: the CPU time that the process used
// in an interval is divided between the runs, in proportion to how long each held a thread. Threads of one priority get
// equal shares of the cores, so that is close to what each used.

/** Work this short has not waited for a core, so it is taken at its length, with no system call. */
const SHORT_MS = 1;
/** The kernel's count for a thread on another core lags by up to one of its ticks, and shows up in the next interval. */
const MOST_CARRIED_MS = 4;

/** What is charged for work. */
export interface CpuAccount {
  cpuMs: number;
}

/** A stretch of work that holds a thread. */
export interface CpuSpan {
  readonly account: CpuAccount;
  /** How long it has held a thread since this was last called. */
  heldMs(): number;
}

const totalMs = ({ user, system }: NodeJS.CpuUsage): number => (user + system) / 1000;

/** A span that follows `clock`, and the wall clock whenever that has no answer. */
export function spanOf(account: CpuAccount, clock?: () => number | undefined): CpuSpan {
  let [last, lastWall] = [clock?.(), performance.now()];
  return {
    account,
    heldMs() {
      const [now, wall] = [clock?.(), performance.now()];
      const ms = now === undefined || last === undefined ? wall - lastWall : now - last;
      [last, lastWall] = [now, wall];
      return ms;
    },
  };
}

/** Divides a runner's CPU time between its runs. */
export class CpuMeter {
  readonly #open = new Set<CpuSpan>();
  #processMs = totalMs(process.cpuUsage());
  #mainThreadMs = totalMs(process.threadCpuUsage());
  /** Since the last sample: how long the main thread spent on runs' calls, and what short work was charged. */
  #callsMs = 0;
  #chargedMs = 0;
  #carriedMs = 0;

  begin(span: CpuSpan): CpuSpan {
    this.#open.add(span);
    return span;
  }

  end(span: CpuSpan): void {
    if (this.#open.delete(span)) this.#charge(span.account, span.heldMs());
  }

  /** Charges for a call that the main thread has just served. */
  served(account: CpuAccount, ms: number): void {
    this.#callsMs += ms;
    this.#charge(account, ms);
  }

  /** Brings the account of each open span up to date. */
  sample(): void {
    this.#divide([]);
  }

  #charge(account: CpuAccount, heldMs: number): void {
    if (heldMs >= SHORT_MS) return this.#divide([[account, heldMs]]);
    account.cpuMs += heldMs;
    this.#chargedMs += heldMs;
  }

  #divide(held: [CpuAccount, number][]): void {
    for (const span of this.#open) held.push([span.account, span.heldMs()]);
    const [processMs, mainThreadMs] = [totalMs(process.cpuUsage()), totalMs(process.threadCpuUsage())];
    // The rest of the main thread's work is fnq's own.
    const ownMs = Math.max(mainThreadMs - this.#mainThreadMs - this.#callsMs, 0);
    const usedMs = Math.max(processMs - this.#processMs - ownMs - this.#chargedMs + this.#carriedMs, 0);
    const heldMs = held.reduce((sum, [, ms]) => sum + ms, 0);
    const rate = usedMs < heldMs ? usedMs / heldMs : 1;
    for (const [account, ms] of held) account.cpuMs += ms * rate;

    this.#carriedMs = heldMs === 0 ? 0 : Math.min(usedMs - heldMs * rate, MOST_CARRIED_MS);
    [this.#processMs, this.#mainThreadMs, this.#callsMs, this.#chargedMs] = [processMs, mainThreadMs, 0, 0];
  }
}
