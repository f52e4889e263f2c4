import { declineAt, type Declined, type Stop } from "@fnq/engine";

/** How long a run that could go to another worker waits here. It covers room that is just being given back. */
const WAIT_MS = 250;
/** Isolates give memory back without telling the sandboxes. */
const RETRY_MS = 100;

interface Waiter<Room> {
  tenant: string;
  tryToStart(): Room | Declined;
  /** What it lacked when it last tried. */
  lack: Declined;
  settle(outcome: Room | Declined | undefined): void;
}

export const isDeclined = (outcome: object): outcome is Declined => "declined" in outcome;

/** The runs for which a worker has no session or no memory at the moment. */
export class WaitingRuns<Room extends object> {
  readonly #waiters = new Set<Waiter<Room>>();
  readonly #runsOf: (tenant: string) => number;
  #retry: NodeJS.Timeout | undefined;

  constructor(runsOf: (tenant: string) => number) {
    this.#runsOf = runsOf;
  }

  /** A run with no `startBy` has no queue to go back to, and waits until it is stopped. It then gets nothing. */
  wait(
    { tenant, startBy, stop }: { tenant: string; startBy?: number; stop: Stop },
    lack: Declined,
    tryToStart: () => Room | Declined,
  ): Promise<Room | Declined | undefined> {
    return new Promise((resolve) => {
      const settle = (outcome: Room | Declined | undefined): void => {
        clearTimeout(timer);
        this.#waiters.delete(waiter);
        resolve(outcome);
      };
      const waiter = { tenant, tryToStart, lack, settle };
      const leftMs = (startBy ?? Infinity) - Date.now();
      const decline = (): void => settle(leftMs <= WAIT_MS ? { declined: "ttl" } : waiter.lack);
      const timer = startBy === undefined ? undefined : setTimeout(decline, Math.min(leftMs, WAIT_MS));
      this.#waiters.add(waiter);
      this.#retryLater();
      stop.listen(() => settle(undefined));
    });
  }

  /** The tenant with the fewest runs in sessions goes first, and otherwise the run that has waited longest. */
  admit(): void {
    const inOrder = [...this.#waiters].map((waiter) => ({ waiter, runs: this.#runsOf(waiter.tenant) }));
    for (const { waiter } of inOrder.sort((a, b) => a.runs - b.runs)) {
      const outcome = this.#waiters.has(waiter) && waiter.tryToStart();
      if (!outcome) continue;
      if (isDeclined(outcome)) waiter.lack = outcome;
      else waiter.settle(outcome);
    }
  }

  /** Each gets nothing, as a stopped run does. */
  dismiss(): void {
    for (const waiter of this.#waiters) waiter.settle(undefined);
  }

  #retryLater(): void {
    if (this.#retry) return;
    this.#retry = setTimeout(() => {
      this.#retry = undefined;
      this.admit();
      if (this.#waiters.size > 0) this.#retryLater();
    }, RETRY_MS);
  }
}

/** Waits for a run's session to open, until the run is stopped or its TTL ends. The session goes on opening. */
export async function waitToStart(
  opened: Promise<unknown>,
  { startBy, stop, delayed }: { startBy?: number; stop: Stop; delayed(): void },
): Promise<Declined | undefined> {
  delayed();
  const { promise, resolve, reject } = Promise.withResolvers<Declined | undefined>();
  const timer = declineAt(startBy, resolve);
  opened.then(() => resolve(undefined), reject);
  stop.listen(() => resolve(undefined));
  return promise.finally(() => clearTimeout(timer));
}
