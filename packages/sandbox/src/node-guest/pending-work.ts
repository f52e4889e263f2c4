import { subscribe } from "node:diagnostics_channel";
import type { ClientRequest } from "node:http";

type Callback = (...args: unknown[]) => unknown;

/** Those of Node's active resources that will call back. An open socket is not one, as it may be idle. */
const CALLS_BACK = /^(?:Timeout|FSReq|GetAddrInfo|ConnectWrap|ProcessWrap)/;

/**
 * What a function has started and not waited for. As in an isolate, a `fetch` is still sent after the function has
 * settled. The process lives on for that, so the author's callbacks have to be kept from running in the meantime.
 */
export class PendingWork {
  readonly #fetches = new Set<Promise<unknown>>();
  /** Those of `node:http` that have no response yet. */
  readonly #requests = new Set<ClientRequest>();
  #dropped = false;

  get isFetching(): boolean {
    return this.#fetches.size > 0;
  }

  isPending(): boolean {
    if (this.isFetching || [...this.#requests].some(({ destroyed }) => !destroyed)) return true;
    return process.getActiveResourcesInfo().some((resource) => CALLS_BACK.test(resource));
  }

  /** Wraps the globals through which a function starts a request, or asks to be called later. */
  track(): void {
    const { fetch } = globalThis;
    globalThis.fetch = async (...args) => {
      if (this.#dropped) return new Promise(() => {});
      const response = fetch(...args);
      const answered = Promise.allSettled([response]);
      this.#fetches.add(answered);
      await answered;
      this.#fetches.delete(answered);
      return this.#dropped ? new Promise(() => {}) : response;
    };
    const requestOf = (message: unknown): ClientRequest => (message as { request: ClientRequest }).request;
    subscribe("http.client.request.start", (message) => this.#track(requestOf(message)));
    subscribe("http.client.response.finish", (message) => this.#requests.delete(requestOf(message)));
    for (const name of ["setTimeout", "setInterval"] as const) {
      const apply = (schedule: Callback, _: unknown, [callback, ...rest]: unknown[]): unknown =>
        schedule(typeof callback === "function" ? this.#unlessDropped(callback as Callback) : callback, ...rest);
      Reflect.set(globalThis, name, new Proxy(globalThis[name] as Callback, { apply }));
    }
  }

  dropCallbacks(): void {
    this.#dropped = true;
  }

  /** Resolves when every `fetch` has its response, or has failed. */
  async fetched(): Promise<void> {
    await Promise.all(this.#fetches);
  }

  #track(request: ClientRequest): void {
    this.#requests.add(request);
    request.once("close", () => this.#requests.delete(request));
  }

  /** A timer that is set once the function has settled is the HTTP client's own, and must still fire. */
  #unlessDropped(callback: Callback): Callback {
    if (this.#dropped) return callback;
    return new Proxy(callback, {
      apply: (target, timer, args) => (this.#dropped ? undefined : Reflect.apply(target, timer, args)),
    });
  }
}
