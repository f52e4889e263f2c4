import type { Api, ApiCall, ApiReply, BodyChunk, FetchHead, FetchRequest } from "@fnq/engine";
import { type Limits, MiB } from "@fnq/protocol";
import pLimit from "p-limit";
import { apiRequest } from "./api-request.ts";
import type { Release } from "./budgets.ts";
import type { Egress } from "./egress.ts";
import { LimitedBody } from "./limited-body.ts";
import { follow, type IsCredential } from "./redirects.ts";
import type { TenantEgress } from "./tenant-egress.ts";
import { STALE_MS, UnreadBodies } from "./unread-bodies.ts";

/** Further requests wait their turn, so that one run cannot take all of its tenant's connections. */
const REQUESTS_AT_ONCE = 128;
const DEFAULT_API_CALLS = 50;
/** What the worker spends on a request that has no answer yet, whatever its size. */
const BYTES_PER_REQUEST = 4096;
/** The server chooses a decoder's window, and for these encodings it can be this large. */
const LARGE_DECODER = { encodings: /br|zstd/gi, bytes: 16 * MiB };

export interface RunNetworkOptions {
  tenant: string;
  limits: Limits | undefined;
  apis: Record<string, Api>;
  holdsSecret(text: string): boolean;
  /** Awaited before anything is sent. */
  beforeCallOut(): Promise<void>;
}

/** The request comes from a guest, which could have given any value for any field. */
function bytesOf({ url, method, headers, body = "" }: FetchRequest): number {
  const size = (text: string): number => Buffer.byteLength(text) + 32;
  const head = headers.reduce((sum, [name, value]) => sum + size(name) + size(value), size(url) + size(method));
  return BYTES_PER_REQUEST + head + Buffer.byteLength(body);
}

/** The requests of one run. */
export class RunNetwork {
  readonly #egress: Egress;
  readonly #out: TenantEgress;
  readonly #options: RunNetworkOptions;
  readonly #turns = pLimit(REQUESTS_AT_ONCE);
  /** By the guest's ids for its fetches. API calls count down from zero. */
  readonly #unanswered = new Map<number, AbortController>();
  readonly #unread = new UnreadBodies((amount) =>
    this.#egress.budgets.bytes(this.#out.tenant, amount, "A response that was left unread"),
  );
  #calls = 0;
  #allAnswered: (() => void) | undefined;

  constructor(egress: Egress, options: RunNetworkOptions) {
    this.#egress = egress;
    this.#out = egress.narrowed(options.tenant, options.limits?.egress);
    this.#options = options;
  }

  async start(id: number, request: FetchRequest): Promise<FetchHead> {
    this.#countCall(Infinity);
    const { head, body } = await this.#send(id, request, (_, value) => this.#options.holdsSecret(value));
    this.#unread.add(id, body);
    // If it fails, the head is still fine. Whoever reads the body gets the error.
    const first = await this.#unread.read(id, false).catch(() => undefined);
    return { ...head, first: first?.last || first?.bytes.length ? first : undefined };
  }

  async callApi(call: ApiCall): Promise<ApiReply> {
    const request = apiRequest(this.#options.apis, call, this.#egress.settings.IVM_MAX_FETCH_URL_LENGTH);
    const id = -this.#countCall(DEFAULT_API_CALLS);
    // Every header but the body's type is the platform's.
    const { head, body } = await this.#send(id, request, (name) => name.toLowerCase() !== "content-type");
    this.#unread.add(id, body);
    return { id, status: head.status, headers: head.headers, first: await this.read(id) };
  }

  read(id: number): Promise<BodyChunk> {
    return this.#unread.read(id, true);
  }

  cancel(id: number): void {
    this.#unanswered.get(id)?.abort();
    this.#unread.cancel(id);
  }

  /** Ends the run's use of the network. Requests that it has started get `graceMs` to be sent and answered. */
  async close(graceMs: number): Promise<void> {
    this.#unread.close();
    if (this.#unanswered.size === 0) return;
    const timer = setTimeout(() => this.#unanswered.forEach((controller) => controller.abort()), graceMs);
    await new Promise<void>((resolve) => (this.#allAnswered = resolve));
    clearTimeout(timer);
  }

  #countCall(byDefault: number): number {
    const limit = this.#options.limits?.calls ?? byDefault;
    if (this.#calls >= limit) throw new RangeError(`This run has made all of its ${limit} calls (limits.calls).`);
    return ++this.#calls;
  }

  async #send(
    id: number,
    request: FetchRequest,
    isCredential: IsCredential,
  ): Promise<{ head: FetchHead; body: LimitedBody }> {
    if (this.#unanswered.has(id)) throw new TypeError(`There is a request ${id} already.`);
    const releaseBytes = this.#egress.budgets.bytes(this.#out.tenant, bytesOf(request), "The request");
    const controller = new AbortController();
    this.#unanswered.set(id, controller);
    try {
      await this.#options.beforeCallOut();
      return await this.#turns(() => this.#exchange(request, isCredential, controller.signal));
    } finally {
      releaseBytes();
      this.#unanswered.delete(id);
      if (this.#unanswered.size === 0) this.#allAnswered?.();
    }
  }

  async #exchange(
    request: FetchRequest,
    isCredential: IsCredential,
    signal: AbortSignal,
  ): Promise<{ head: FetchHead; body: LimitedBody }> {
    const { budgets, settings } = this.#egress;
    const held = [budgets.tryConnection(this.#out.tenant) ?? (await this.#waitForConnection(signal))];
    const release = (): void => held.forEach((each) => each());
    let body: LimitedBody | undefined;
    try {
      const maxUrlLength = settings.IVM_MAX_FETCH_URL_LENGTH;
      const { response, redirected } = await follow(this.#out, request, { maxUrlLength, isCredential, signal });
      const { status, statusText, url, headers } = response;
      body = new LimitedBody(response, settings, release);
      const decoders = headers.get("content-encoding")?.match(LARGE_DECODER.encodings);
      if (decoders && response.body)
        held.push(budgets.bytes(this.#out.tenant, decoders.length * LARGE_DECODER.bytes, `Decoding ${decoders[0]}`));
      return { head: { status, statusText, url, redirected, headers: [...headers] }, body };
    } catch (error) {
      body?.cancel();
      release();
      throw error;
    }
  }

  /** The tenant's connections may all be held by responses that nobody will read, so the run gives its own up. */
  async #waitForConnection(signal: AbortSignal): Promise<Release> {
    const timer = setInterval(() => this.#unread.closeStale(), STALE_MS);
    try {
      return await this.#egress.budgets.connection(this.#out.tenant, signal);
    } finally {
      clearInterval(timer);
    }
  }
}
