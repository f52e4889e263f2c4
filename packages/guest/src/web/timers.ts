// The guest keeps its own timers, inside its memory limit, and asks the runner to wake it for the next one only.
import { callHost, current, invokeCallback, post } from "../isolate/host.ts";

type Callback = (...args: unknown[]) => unknown;

interface Timer {
  id: number;
  dueAt: number;
  everyMs: number | undefined;
  callback: Callback;
  args: unknown[];
}

const { now } = Date;
const live = new Set<number>();
/** By due time, each list in the order of arrival. Cleared timers are skipped when their time comes. */
const timersDue = new Map<number, { timers: Timer[]; next: number }>();
/** The keys of `timersDue`, latest first. */
const dueTimes: number[] = [];
let lastId = 0;

function askToBeWoken(): void {
  const dueAt = dueTimes.at(-1);
  post("wake", dueAt === undefined ? undefined : dueAt - now());
}

function enqueue(timer: Timer): void {
  const list = timersDue.get(timer.dueAt);
  if (list) return void list.timers.push(timer);
  timersDue.set(timer.dueAt, { timers: [timer], next: 0 });
  let [low, high] = [0, dueTimes.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((dueTimes[middle] ?? 0) > timer.dueAt) low = middle + 1;
    else high = middle;
  }
  dueTimes.splice(low, 0, timer.dueAt);
  if (low === dueTimes.length - 1) askToBeWoken();
}

function takeDue(): Timer | undefined {
  for (let dueAt = dueTimes.at(-1); dueAt !== undefined && dueAt <= now(); dueAt = dueTimes.at(-1)) {
    const list = timersDue.get(dueAt);
    const timer = list?.timers[list.next++];
    if (!list || list.next >= list.timers.length) timersDue.delete(dueTimes.pop() ?? dueAt);
    if (timer && live.has(timer.id)) return timer;
  }
  return undefined;
}

// One timer for each waking, so that the promises it settles run before the next.
current().onWake = () => {
  const timer = takeDue();
  if (timer) {
    invokeCallback(timer.callback, ...timer.args);
    if (timer.everyMs === undefined) live.delete(timer.id);
    else enqueue({ ...timer, dueAt: now() + timer.everyMs });
  }
  askToBeWoken();
};

function checked(callback: unknown): Callback {
  if (typeof callback !== "function") throw new TypeError("The callback must be a function.");
  return callback as Callback;
}

function schedule(callback: unknown, delay: unknown, repeats: boolean, args: unknown[]): number {
  const delayMs = Math.min(Math.max(Math.ceil(Number(delay)) || 0, repeats ? 1 : 0), 2 ** 31 - 1);
  const timer = {
    id: ++lastId,
    dueAt: now() + delayMs,
    everyMs: repeats ? delayMs : undefined,
    callback: checked(callback),
    args,
  };
  live.add(timer.id);
  enqueue(timer);
  return timer.id;
}

export const setTimeout = (callback: unknown, delay?: unknown, ...args: unknown[]): number =>
  schedule(callback, delay, false, args);
export const setInterval = (callback: unknown, delay?: unknown, ...args: unknown[]): number =>
  schedule(callback, delay, true, args);
export const setImmediate = (callback: unknown, ...args: unknown[]): number => schedule(callback, 0, false, args);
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
