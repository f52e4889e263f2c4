import { thrownAt } from "../run/host-errors.ts";
import * as domException from "./dom-exception.ts" with { lazy: "true" };
import { Event, EventTarget, getEventAttributeValue, setEventAttributeValue } from "./events.ts";
import { setTimeout } from "./timers.ts";
import { defineInterface, toList } from "./webidl.ts";

/** Only this module may construct a signal. */
const INTERNAL = Symbol();

let abortSignal: (signal: AbortSignal, reason: unknown) => void;

export class AbortSignal extends EventTarget {
  #abort: { reason: unknown } | undefined;
  /** The signals that `any` has made from this one. */
  readonly #dependents = new Set<AbortSignal>();
  /** For a signal that `any` made, those that it follows. None of them is such a signal itself. */
  #sources: Set<AbortSignal> | undefined;

  static {
    // All are marked before any listener is called, so that no listener sees a dependent lag behind.
    abortSignal = (signal, reason = new domException.DOMException("This operation was aborted", "AbortError")) => {
      if (signal.#abort) return;
      const signals = [signal, ...signal.#dependents].filter((each) => !each.#abort);
      signal.#dependents.clear();
      for (const each of signals) each.#abort = { reason };
      for (const each of signals) each.dispatchEvent(new Event("abort"));
    };
    defineInterface(this, { show: ["aborted"] });
  }

  static abort(reason?: unknown): AbortSignal {
    const signal = new AbortSignal(INTERNAL);
    abortSignal(signal, reason);
    return signal;
  }

  static timeout(delayMs: number): AbortSignal {
    const signal = new AbortSignal(INTERNAL);
    const callSite = new Error();
    const timedOut = (): Error =>
      thrownAt(callSite, new domException.DOMException("The operation was aborted due to timeout", "TimeoutError"));
    // A longer delay would make the timer fire at once.
    setTimeout(() => abortSignal(signal, timedOut()), Math.min(delayMs, 2 ** 31 - 1)).unref();
    return signal;
  }

  static any(signals: unknown): AbortSignal {
    const given = toList("The signals", signals, (item) => {
      if (!(item instanceof AbortSignal)) throw new TypeError("AbortSignal.any takes a list of signals.");
      return item;
    });
    const aborted = given.find((each) => each.#abort);
    if (aborted) return AbortSignal.abort(aborted.reason);
    const signal = new AbortSignal(INTERNAL);
    signal.#sources = new Set(given.flatMap((each) => [...(each.#sources ?? [each])]));
    for (const source of signal.#sources) source.#dependents.add(signal);
    return signal;
  }

  constructor(key: symbol) {
    if (key !== INTERNAL) throw new TypeError("A signal comes from an AbortController, and cannot be constructed.");
    super();
  }

  get aborted(): boolean {
    return this.#abort !== undefined;
  }

  get reason(): unknown {
    return this.#abort?.reason;
  }

  get onabort(): unknown {
    return getEventAttributeValue(this, "abort");
  }

  set onabort(listener: unknown) {
    setEventAttributeValue(this, "abort", listener);
  }

  throwIfAborted(): void {
    if (this.#abort) throw this.#abort.reason;
  }
}

export class AbortController {
  readonly #signal = new AbortSignal(INTERNAL);

  static {
    defineInterface(this, { show: ["signal"] });
  }

  get signal(): AbortSignal {
    return this.#signal;
  }

  abort(reason?: unknown): void {
    abortSignal(this.#signal, reason);
  }
}
