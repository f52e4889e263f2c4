// The API's memory for large bodies and large answers.
//
// A body's size is known before it is read, and an answer's before it is fetched from Redis. So a large one first waits
// for its turn here, under its tenant's share of a budget, and small ones pass. A turn is held while a client sends or
// reads, at a pace that the client chooses. While others are waiting, one that has stalled therefore loses its turn.
import { Budget } from "@fnq/budget";
import { Refusal } from "@fnq/protocol";

/** Anything smaller needs no turn. */
export const SMALL_BYTES = 64 * 1024;
/** The same bytes are held in more than one form on their way through. */
const COPIES = 2;
const CHECK_EVERY_MS = 500;
/**
 * While others wait, a client must move a tenth of its transfer in every six seconds. An honest one can pause for
 * several, as when it is preparing its other large requests.
 */
const [CHECKS_TO_MOVE, LEAST_PART] = [12, 1 / 10];
/** Each waits with a socket and what has arrived on it. */
const MOST_WAITING = 500;

/** One large transfer's part of the budget. */
export class Turn {
  readonly owner: string;
  readonly bytes: number;
  /** Resolves when it may start. Rejects if it is released first. */
  readonly granted: Promise<void>;
  readonly #grant = Promise.withResolvers<void>();
  readonly #release: (turn: Turn) => void;
  #onStall: (() => void) | undefined;
  #isGranted = false;
  #moved = 0;
  #checks = 0;

  constructor(owner: string, bytes: number, release: (turn: Turn) => void) {
    [this.owner, this.bytes, this.granted, this.#release] = [owner, bytes, this.#grant.promise, release];
  }

  grant(): void {
    this.#isGranted = true;
    this.#grant.resolve();
  }

  /** While there is an `onStall`, it is the client that the transfer is waiting for. */
  watch(onStall: (() => void) | undefined): void {
    this.#onStall = onStall;
  }

  moved(bytes: number): void {
    if ((this.#moved += bytes) >= this.bytes * LEAST_PART) this.#moved = this.#checks = 0;
  }

  /** Returns whether it had stalled, and has been ended. */
  check(othersWait: boolean): boolean {
    const onStall = this.#onStall;
    if (!onStall || ++this.#checks < CHECKS_TO_MOVE || !othersWait) return false;
    this.release();
    onStall();
    return true;
  }

  release(): void {
    this.#onStall = undefined;
    if (!this.#isGranted) this.#grant.reject(new Refusal("invalid_request", "The connection has closed."));
    this.#release(this);
  }
}

export class Transfers {
  readonly budget: Budget;
  /** Transfers that were ended because their clients had stalled. */
  stalled = 0;
  /** By owner, and the owner whose turn is next comes first. */
  readonly #waiting = new Map<string, Set<Turn>>();
  readonly #active = new Set<Turn>();
  readonly #timer = setInterval(() => this.#check(), CHECK_EVERY_MS).unref();

  constructor(limitBytes: number) {
    this.budget = new Budget(limitBytes);
  }

  get waiting(): number {
    return this.#waiting.values().reduce((sum, turns) => sum + turns.size, 0);
  }

  /** Joins the owner's line. With `mayRefuse`, it throws a {@link Refusal} if that is long. */
  take(owner: string, bytes: number, { mayRefuse = false } = {}): Turn {
    const line = this.#waiting.get(owner) ?? new Set<Turn>();
    if (mayRefuse && line.size >= MOST_WAITING)
      throw new Refusal("queue_full", "Too many large requests are waiting to be read. Try again shortly.");
    const turn = new Turn(owner, bytes, this.#release);
    this.#waiting.set(owner, line.add(turn));
    this.#grant();
    return turn;
  }

  close(): void {
    clearInterval(this.#timer);
  }

  readonly #release = (turn: Turn): void => {
    if (this.#active.delete(turn)) this.budget.release(turn.owner, turn.bytes * COPIES);
    else this.#waiting.get(turn.owner)?.delete(turn);
    this.#grant();
  };

  #grant(): void {
    for (const [owner, line] of this.#waiting) {
      const [turn] = line;
      if (turn && !this.budget.hasRoom(owner, turn.bytes * COPIES)) continue;
      this.#waiting.delete(owner);
      if (!turn) continue;
      // To the back of the line, where this loop will meet it again.
      if (line.delete(turn) && line.size > 0) this.#waiting.set(owner, line);
      this.budget.take(owner, turn.bytes * COPIES);
      this.#active.add(turn);
      turn.grant();
    }
  }

  #check(): void {
    for (const turn of this.#active) if (turn.check(this.#waiting.size > 0)) this.stalled++;
  }
}
