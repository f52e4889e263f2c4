import type { Api, ApiCall, ApiReply, BodyChunk, FetchHead, FetchRequest } from "@fnq/engine";
import pLimit from "p-limit";
import { apiRequest } from "./api-request.ts";
import type { Egress } from "./egress.ts";
import { LimitedBody } from "./limited-body.ts";
import { follow } from "./redirects.ts";

/** Further requests wait their turn, so that one run cannot take all of the worker's sockets. */
const REQUESTS_AT_ONCE = 128;
/** Each holds a socket. Past this, the one left unread for longest is closed. */
const UNREAD_RESPONSES = 256;
const MAX_API_CALLS = 50;

export interface RunNetworkOptions {
  apis: Record<string, Api>;
  holdsSecret(text: string): boolean;
  /** Awaited before anything is sent. */
  beforeCallOut(): Promise<void>;
}

/** The requests of one run. */
export class RunNetwork {
  readonly #egress: Egress;
  readonly #options: RunNetworkOptions;
  readonly #turns = pLimit(REQUESTS_AT_ONCE);
  /** By the guest's ids for its fetches; API calls count down from zero. */
  readonly #unanswered = new Map<number, AbortController>();
  readonly #unread = new Map<number, { read(): Promise<BodyChunk>; cancel(): void }>();
  #apiCalls = 0;
  #allAnswered: (() => void) | undefined;

  constructor(egress: Egress, options: RunNetworkOptions) {
    this.#egress = egress;
    this.#options = options;
  }

  async start(id: number, request: FetchRequest): Promise<FetchHead> {
    const { head, body } = await this.#send(id, request, (_, value) => this.#options.holdsSecret(value));
    try {
      const first = await body.readArrived();
      if (!first.last) this.#keep(id, body);
      return { ...head, first: first.last || first.bytes.length > 0 ? first : undefined };
    } catch (error) {
      // The head was fine, so this is for whoever reads the body.
      this.#keep(id, { read: () => Promise.reject(error as Error), cancel: () => {} });
      return head;
    }
  }

  async read(id: number): Promise<BodyChunk> {
    const body = this.#unread.get(id);
    if (!body)
      throw new TypeError(
        `The response was closed: it was cancelled, or ${UNREAD_RESPONSES} later ones were left unread too.`,
      );
    this.#keep(id, body);
    const chunk = await body.read();
    if (chunk.last) this.#unread.delete(id);
    return chunk;
  }

  cancel(id: number): void {
    this.#unanswered.get(id)?.abort();
    this.#unread.get(id)?.cancel();
    this.#unread.delete(id);
  }

  async callApi(call: ApiCall): Promise<ApiReply> {
    const request = apiRequest(this.#options.apis, call, this.#egress.settings.IVM_MAX_FETCH_URL_LENGTH);
    if (++this.#apiCalls > MAX_API_CALLS)
      throw new RangeError(`A run may call apis.execute at most ${MAX_API_CALLS} times.`);
    const id = -this.#apiCalls;
    // Every header but the body's type is the platform's.
    const { head, body } = await this.#send(id, request, (name) => name.toLowerCase() !== "content-type");
    this.#keep(id, body);
    try {
      return { status: head.status, headers: head.headers, text: await body.text() };
    } finally {
      this.cancel(id);
    }
  }

  /** Ends the run's use of the network. Requests that it has started get `graceMs` to be sent and answered. */
  async close(graceMs: number): Promise<void> {
    for (const id of this.#unread.keys()) this.cancel(id);
    const { promise, resolve } = Promise.withResolvers<void>();
    this.#allAnswered = resolve;
    if (this.#unanswered.size === 0) return;
    const timer = setTimeout(() => this.#unanswered.forEach((controller) => controller.abort()), graceMs);
    await promise;
    clearTimeout(timer);
  }

  async #send(
    id: number,
    request: FetchRequest,
    isCredential: (name: string, value: string) => boolean,
  ): Promise<{ head: FetchHead; body: LimitedBody }> {
    const controller = new AbortController();
    this.#unanswered.set(id, controller);
    try {
      await this.#options.beforeCallOut();
      const { response, redirected } = await this.#turns(() =>
        follow(this.#egress, request, isCredential, controller.signal),
      );
      const { status, statusText, url, headers } = response;
      return {
        head: { status, statusText, url, redirected, headers: [...headers] },
        body: new LimitedBody(response, this.#egress.settings),
      };
    } finally {
      this.#unanswered.delete(id);
      if (this.#unanswered.size === 0) this.#allAnswered?.();
    }
  }

  #keep(id: number, body: { read(): Promise<BodyChunk>; cancel(): void }): void {
    this.#unread.delete(id);
    this.#unread.set(id, body);
    const [oldest = id] = this.#unread.keys();
    if (this.#allAnswered || this.#unread.size > UNREAD_RESPONSES) this.cancel(oldest);
  }
}
