import type { AbortSignal } from "../web/abort.ts";
import * as timers from "../web/timers.ts";
import { abortError } from "./abort-error.ts";

interface Options {
  signal?: AbortSignal;
  ref?: boolean;
}

function setTimeout<Value>(delay?: number, value?: Value, { signal, ref = true }: Options = {}): Promise<Value> {
  return new Promise((resolve, reject) => {
    if (signal?.aborted) return reject(abortError(signal));
    const abort = (): void => {
      timers.clearTimeout(timer);
      reject(abortError(signal as AbortSignal));
    };
    const timer = timers.setTimeout(() => {
      signal?.removeEventListener("abort", abort);
      resolve(value as Value);
    }, delay);
    if (!ref) timer.unref();
    signal?.addEventListener("abort", abort);
  });
}

const setImmediate = <Value>(value?: Value, options?: Options): Promise<Value> => setTimeout(0, value, options);

/** It keeps to its schedule: after a slow turn of the loop, the ticks that are due follow at once. */
async function* setInterval<Value>(delay = 1, value?: Value, options?: Options): AsyncGenerator<Value> {
  const { now } = timers.performance;
  for (let dueAt = now() + Number(delay); ; dueAt += Number(delay)) yield setTimeout(dueAt - now(), value, options);
}

export const promises = {
  setTimeout,
  setImmediate,
  setInterval,
  scheduler: {
    wait: (delay: number, options?: Options): Promise<void> => setTimeout(delay, undefined, options),
    yield: (): Promise<void> => setImmediate(),
  },
};
