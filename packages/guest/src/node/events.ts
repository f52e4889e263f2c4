// The `events` package, with the functions that Node has gained since it was ported.
import EventEmitter from "events/events.js";
import { abortError } from "./abort-error.ts";

type Listener = (...args: unknown[]) => void;
type Source = EventEmitter | EventTarget;

interface OnOptions {
  signal?: AbortSignal;
  /** Events that end the iteration. */
  close?: string[];
}

/** Returns the function that stops listening. */
function listen(source: Source, name: string, listener: Listener): () => void {
  if ("on" in source) source.on(name, listener);
  else source.addEventListener(name, listener);
  return () => ("on" in source ? source.removeListener(name, listener) : source.removeEventListener(name, listener));
}

/** It listens from the call on, and not only from the first `next`. */
function on(source: Source, name: string, { signal, close = [] }: OnOptions = {}): AsyncIterableIterator<unknown[]> {
  if (signal?.aborted) throw abortError(signal);
  const events: unknown[][] = [];
  let ending: { error?: unknown } | undefined;
  let wake: (() => void) | undefined;
  const end = (how: { error?: unknown }): void => {
    ending ??= how;
    for (const stop of stops) stop();
    wake?.();
  };
  const stops = [
    listen(source, name, (...args) => (events.push(args), wake?.())),
    ...close.map((closing) => listen(source, closing, () => end({}))),
    ...(name !== "error" && "on" in source ? [listen(source, "error", (error) => end({ error }))] : []),
    ...(signal ? [listen(signal, "abort", () => end({ error: abortError(signal) }))] : []),
  ];

  async function* iterate(): AsyncGenerator<unknown[]> {
    for (;;) {
      while (events.length > 0) yield* events.splice(0);
      if (ending && "error" in ending) throw ending.error;
      if (ending) return;
      await new Promise<void>((resolve) => (wake = resolve));
    }
  }
  const iterator = iterate();
  const finish = iterator.return.bind(iterator);
  return Object.assign(iterator, { return: (value: unknown) => (end({}), finish(value)) });
}

async function once(source: Source, name: string, options?: OnOptions): Promise<unknown[] | undefined> {
  const events = on(source, name, { signal: options?.signal });
  // A later event of the same tick must find no listener.
  const stop = listen(source, name, () => (stop(), void events.return?.()));
  return events.next().then(
    ({ value }) => value as unknown[],
    (error: unknown) => (stop(), Promise.reject(error)),
  );
}

Object.assign(EventEmitter, {
  on,
  once,
  getEventListeners: (emitter: EventEmitter, name: string) => emitter.listeners(name),
  setMaxListeners(most: number, ...sources: Source[]): void {
    if (sources.length === 0) EventEmitter.defaultMaxListeners = most;
    for (const source of sources) if ("setMaxListeners" in source) source.setMaxListeners(most);
  },
  addAbortListener(signal: AbortSignal, listener: Listener): Disposable {
    if (signal.aborted) queueMicrotask(listener);
    return { [Symbol.dispose]: listen(signal, "abort", listener) };
  },
});

export { EventEmitter };
