import { invokeCallback, thrownAt } from "../isolate/host.ts";
import { DOMException } from "./dom-exception.ts";
import { setTimeout } from "./timers.ts";

type Listener = ((event: Event) => unknown) | { handleEvent(event: Event): unknown };

export class Event {
  readonly type: string;
  readonly cancelable: boolean;
  target: EventTarget | null = null;
  defaultPrevented = false;

  constructor(type: string, options?: { cancelable?: boolean }) {
    this.type = String(type);
    this.cancelable = Boolean(options?.cancelable);
  }

  preventDefault(): void {
    this.defaultPrevented = this.cancelable;
  }
}

export class EventTarget {
  readonly #listeners = new Map<string, Map<Listener, { once: boolean }>>();

  addEventListener(type: string, listener: Listener | null, options?: { once?: boolean; signal?: AbortSignal }): void {
    if (!listener || options?.signal?.aborted) return;
    const listeners = this.#listeners.get(type) ?? new Map<Listener, { once: boolean }>();
    this.#listeners.set(type, listeners.set(listener, listeners.get(listener) ?? { once: Boolean(options?.once) }));
    options?.signal?.addEventListener("abort", () => this.removeEventListener(type, listener));
  }

  removeEventListener(type: string, listener: Listener): void {
    this.#listeners.get(type)?.delete(listener);
  }

  dispatchEvent(event: Event): boolean {
    event.target = this;
    const listeners = this.#listeners.get(event.type);
    for (const [listener, { once }] of Array.from(listeners ?? [])) {
      if (!listeners?.has(listener)) continue;
      if (once) listeners.delete(listener);
      invokeCallback(() => (typeof listener === "function" ? listener.call(this, event) : listener.handleEvent(event)));
    }
    return !event.defaultPrevented;
  }
}

let abortSignal: (signal: AbortSignal, reason: unknown) => void;

export class AbortSignal extends EventTarget {
  onabort: ((event: Event) => unknown) | null = null;
  #abort: { reason: unknown } | undefined;

  static {
    abortSignal = (signal, reason = new DOMException("This operation was aborted", "AbortError")) => {
      if (signal.#abort) return;
      signal.#abort = { reason };
      if (signal.onabort) signal.addEventListener("abort", signal.onabort);
      signal.dispatchEvent(new Event("abort"));
    };
  }

  static abort(reason?: unknown): AbortSignal {
    const signal = new AbortSignal();
    abortSignal(signal, reason);
    return signal;
  }

  static timeout(delayMs: number): AbortSignal {
    const signal = new AbortSignal();
    const callSite = new Error();
    const timedOut = (): Error =>
      thrownAt(callSite, new DOMException("The operation was aborted due to timeout", "TimeoutError"));
    setTimeout(() => abortSignal(signal, timedOut()), delayMs);
    return signal;
  }

  static any(sources: Iterable<AbortSignal>): AbortSignal {
    const signal = new AbortSignal();
    for (const source of sources) {
      if (source.aborted) return AbortSignal.abort(source.reason);
      source.addEventListener("abort", () => abortSignal(signal, source.reason));
    }
    return signal;
  }

  get aborted(): boolean {
    return this.#abort !== undefined;
  }

  get reason(): unknown {
    return this.#abort?.reason;
  }

  throwIfAborted(): void {
    if (this.#abort) throw this.#abort.reason;
  }
}

export class AbortController {
  readonly signal = new AbortSignal();

  abort(reason?: unknown): void {
    abortSignal(this.signal, reason);
  }
}
