// The guest keeps its own timers, inside its memory limit, and asks the runner to wake it for the next one only.
import { callHost, current, invokeCallback, post } from "../isolate/host.ts";
import { Map, now, Promise } from "../run/primordials.ts";

type Callback = (...args: unknown[]) => unknown;

interface Timer {
  delayMs: number;
  repeats: boolean;
  callback: Callback;
  args: unknown[];
  /** False after `unref`. */
  isWanted: boolean;
}

const live = new Map<number, Timer>();
/** Ids by due time, each list in the order of arrival. Those of cleared timers are skipped when their time comes. */
const timersDue = new Map<number, { ids: number[]; next: number }>();
/** The keys of `timersDue`, latest first. */
const dueTimes: number[] = [];
let lastId = 0;

function askToBeWoken(): void {
  const dueAt = dueTimes.at(-1);
  post("wake", dueAt === undefined ? undefined : dueAt - now());
}

function enqueue(id: number, timer: Timer): void {
  live.set(id, timer);
  const dueAt = now() + timer.delayMs;
  const list = timersDue.get(dueAt);
  if (list) return void list.ids.push(id);
  timersDue.set(dueAt, { ids: [id], next: 0 });
  let [low, high] = [0, dueTimes.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((dueTimes[middle] ?? 0) > dueAt) low = middle + 1;
    else high = middle;
  }
  dueTimes.splice(low, 0, dueAt);
  if (low === dueTimes.length - 1) askToBeWoken();
}

function takeDue(): number | undefined {
  for (let dueAt = dueTimes.at(-1); dueAt !== undefined && dueAt <= now(); dueAt = dueTimes.at(-1)) {
    const list = timersDue.get(dueAt);
    const id = list?.ids[list.next++] ?? 0;
    if (!list || list.next >= list.ids.length) timersDue.delete(dueTimes.pop() ?? dueAt);
    if (live.has(id)) return id;
  }
  return undefined;
}

current().hasTimers = () => live.values().some((timer) => timer.isWanted);

// One timer for each waking, so that the promises it settles run before the next.
current().onWake = () => {
  const id = takeDue() ?? 0;
  const timer = live.get(id);
  if (timer) {
    if (timer.repeats) enqueue(id, timer);
    else live.delete(id);
    invokeCallback(timer.callback, ...timer.args);
  }
  askToBeWoken();
};

function checked(callback: unknown): Callback {
  if (typeof callback !== "function") throw new TypeError("The callback must be a function.");
  return callback as Callback;
}

/** As in Node, it is an object that also serves as its id. No timer keeps a run alive; `unref` only spares the warning about one that was dropped. */
class Timeout {
  readonly #timer: Timer;
  #id = ++lastId;

  constructor(callback: unknown, delay: unknown, repeats: boolean, args: unknown[]) {
    const asked = Math.ceil(Number(delay));
    // As in Node and in browsers, a delay that does not fit 32 bits counts as none.
    const delayMs = asked >= 1 && asked < 2 ** 31 ? asked : Number(repeats);
    this.#timer = { delayMs, repeats, callback: checked(callback), args, isWanted: true };
    enqueue(this.#id, this.#timer);
  }

  hasRef(): boolean {
    return this.#timer.isWanted;
  }

  ref(): this {
    this.#timer.isWanted = true;
    return this;
  }

  unref(): this {
    this.#timer.isWanted = false;
    return this;
  }

  refresh(): this {
    live.delete(this.#id);
    enqueue((this.#id = ++lastId), this.#timer);
    return this;
  }

  [Symbol.toPrimitive](): number {
    return this.#id;
  }
}

export const setTimeout = Object.assign(
  (callback: unknown, delay?: unknown, ...args: unknown[]): Timeout => new Timeout(callback, delay, false, args),
  {
    [Symbol.for("nodejs.util.promisify.custom")]: (delay: unknown, value: unknown): Promise<unknown> =>
      new Promise((resolve) => new Timeout(resolve, delay, false, [value])),
  },
);
export const setInterval = (callback: unknown, delay?: unknown, ...args: unknown[]): Timeout =>
  new Timeout(callback, delay, true, args);
export const setImmediate = (callback: unknown, ...args: unknown[]): Timeout => new Timeout(callback, 0, false, args);
export const clearTimeout = (id: unknown): void => void live.delete(Number(id));
export { clearTimeout as clearInterval, clearTimeout as clearImmediate };

export function queueMicrotask(callback: unknown): void {
  const task = checked(callback);
  void Promise.resolve().then(() => invokeCallback(task));
}

export const performance = {
  /** Milliseconds since the run started. */
  now: (): number => callHost("run.elapsedMs"),
  get timeOrigin(): number {
    return now() - this.now();
  },
};
