import type { RunError } from "@fnq/protocol";

/** Tells a run to end now, and why. It is an AbortController at a small part of the cost, as each run has one. */
export class Stop {
  #reason: RunError | undefined;
  #listeners: ((reason: RunError) => void)[] = [];
  #controller: AbortController | undefined;

  get reason(): RunError | undefined {
    return this.#reason;
  }

  /** For libraries that take one. */
  get signal(): AbortSignal {
    if (!this.#controller) {
      const controller = (this.#controller = new AbortController());
      this.listen((reason) => controller.abort(reason));
    }
    return this.#controller.signal;
  }

  /** The first reason stands. */
  request(reason: RunError): void {
    if (this.#reason) return;
    this.#reason = reason;
    for (const listener of this.#listeners.splice(0)) listener(reason);
  }

  /** Calls `listener` once: at once, if a stop has been requested already. */
  listen(listener: (reason: RunError) => void): void {
    if (this.#reason) listener(this.#reason);
    else this.#listeners.push(listener);
  }
}
