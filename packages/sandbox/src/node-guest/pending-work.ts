import type { ChildProcess } from "node:child_process";
import { subscribe } from "node:diagnostics_channel";
import type { ClientRequest } from "node:http";

type Callback = (...args: unknown[]) => unknown;

/** Node's names for operations that code waits for. Not an open socket, which may be idle, or a stream that closes. */
const OPERATIONS = /^(?:FSReqPromise|GetAddrInfo|ConnectWrap)/;

/**
 * What a function has started and not waited for. As in an isolate, a `fetch` is still sent after the function has
 * settled. The process lives on for that, so the author's callbacks have to be kept from running in the meantime.
 */
export class PendingWork {
  readonly #fetches = new Set<Promise<unknown>>();
  /** Those of `node:http` that have no response yet. */
  readonly #requests = new Set<ClientRequest>();
  readonly #children = new Set<ChildProcess>();
  #dropped = false;

  get isFetching(): boolean {
    return this.#fetches.size > 0;
  }

  hasTimerOrRequest(): boolean {
    if (this.isFetching || [...this.#requests].some(({ destroyed }) => !destroyed)) return true;
    return process.getActiveResourcesInfo().includes("Timeout");
  }

  /** Only to be asked in a turn of its own, as Node still lists the operation whose callback is running. */
  hasAny(): boolean {
    const isRunning = (child: ChildProcess): boolean => child.exitCode === null && child.signalCode === null;
    if (this.hasTimerOrRequest() || [...this.#children].some(isRunning)) return true;
    return process.getActiveResourcesInfo().some((resource) => OPERATIONS.test(resource));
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
    subscribe("child_process", (message) => this.#children.add((message as { process: ChildProcess }).process));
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
