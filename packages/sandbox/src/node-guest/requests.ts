type Callback = (...args: unknown[]) => unknown;

/** Lets the requests that a function started go on after it has settled, while its own code does not. */
export class Requests {
  readonly #pending = new Set<Promise<unknown>>();
  #dropped = false;

  get pending(): boolean {
    return this.#pending.size > 0;
  }

  /** Wraps the globals through which a function starts a request, or asks to be called later. */
  track(): void {
    const { fetch } = globalThis;
    globalThis.fetch = async (...args) => {
      if (this.#dropped) return new Promise(() => {});
      const response = fetch(...args);
      const answered = Promise.allSettled([response]);
      this.#pending.add(answered);
      await answered;
      this.#pending.delete(answered);
      return this.#dropped ? new Promise(() => {}) : response;
    };
    for (const name of ["setTimeout", "setInterval"] as const) {
      const apply = (schedule: Callback, _: unknown, [callback, ...rest]: unknown[]): unknown =>
        schedule(typeof callback === "function" ? this.#unlessDropped(callback as Callback) : callback, ...rest);
      Reflect.set(globalThis, name, new Proxy(globalThis[name] as Callback, { apply }));
    }
  }

  dropCallbacks(): void {
    this.#dropped = true;
  }

  async settled(): Promise<void> {
    await Promise.all(this.#pending);
  }

  /** A timer that is set afterwards is the HTTP client's own. */
  #unlessDropped(callback: Callback): Callback {
    if (this.#dropped) return callback;
    return new Proxy(callback, {
      apply: (target, timer, args) => (this.#dropped ? undefined : Reflect.apply(target, timer, args)),
    });
  }
}
