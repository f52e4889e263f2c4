import type { ApiDefinition, ApiCall, ApiReply, BodyChunk, FetchHead, FetchRequest } from "@fnq/engine";
import { type Limits, LONGEST_TIMER_MS, MiB } from "@fnq/protocol";
import pLimit from "p-limit";
import { describeReply } from "./api-reply.ts";
import { apiRequest } from "./api-request.ts";
import type { Release } from "./budgets.ts";
import type { Egress } from "./egress.ts";
import { LimitedBody } from "./limited-body.ts";
import { follow, type IsCredential } from "./redirects.ts";
import type { TenantEgress } from "./tenant-egress.ts";
import { STALE_MS, UnreadBodies } from "./unread-bodies.ts";

/** Further requests wait their turn, so that one run cannot take all of its tenant's connections. */
const REQUESTS_AT_ONCE = 128;
/** What the worker spends on a request that has no answer yet, whatever its size. */
const BYTES_PER_REQUEST = 4096;
/** The server chooses a decoder's window, and for these encodings it can be this large. */
const LARGE_DECODER = { encodings: /br|zstd/gi, bytes: 16 * MiB };

export interface RunNetworkOptions {
  tenant: string;
  limits: Limits | undefined;
  apis: Record<string, ApiDefinition>;
  holdsSecret(text: string): boolean;
  /** Counts a fetch by its URL, or an API call by its name, and may throw. What it returns is told how the call went. */
  beginCall(kind: "fetch" | "api", name: string): (ok: boolean) => void;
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
  /** The API calls that have a timeout, until their replies have been read. `error` is there once it has passed. */
  readonly #deadlines = new Map<number, { timer: NodeJS.Timeout; error?: Error }>();
  #lastApiId = 0;
  #allAnswered: (() => void) | undefined;

  constructor(egress: Egress, options: RunNetworkOptions) {
    this.#egress = egress;
    this.#out = egress.narrowed(options.tenant, options.limits?.egress);
    this.#options = options;
  }

  async start(id: number, request: FetchRequest): Promise<FetchHead> {
    const endCall = this.#options.beginCall("fetch", request.url);
    const { head, body } = await this.#send(id, request, (_, value) => this.#options.holdsSecret(value), endCall);
    this.#unread.add(id, body);
    // If it fails, the head is still fine. Whoever reads the body gets the error.
    const first = await this.#unread.read(id, false).catch(() => undefined);
    return { ...head, first: first?.last || first?.bytes.length ? first : undefined };
  }

  async callApi(call: ApiCall): Promise<ApiReply> {
    const request = apiRequest(this.#options.apis, call, this.#egress.settings.IVM_MAX_FETCH_URL_LENGTH);
    const endCall = this.#options.beginCall("api", call.name);
    const id = --this.#lastApiId;
    const expiry = call.timeoutMs === undefined ? [] : [this.#setDeadline(id, call.name, call.timeoutMs, endCall)];
    // Every header but the body's type is the platform's.
    const sending = this.#send(id, request, (name) => name.toLowerCase() !== "content-type", endCall);
    const replying = sending.then(
      async ({ head, body }) => {
        this.#unread.add(id, body);
        return { id, ...describeReply(head), first: await this.read(id) };
      },
      (error: unknown) => Promise.reject(this.#clearDeadline(id) ?? error),
    );
    // A request that is waiting for its turn would notice its deadline only when that came.
    return Promise.race([replying, ...expiry]);
  }

  async read(id: number): Promise<BodyChunk> {
    try {
      const chunk = await this.#unread.read(id, true);
      if (chunk.last) this.#clearDeadline(id);
      return chunk;
    } catch (error) {
      throw this.#clearDeadline(id) ?? error;
    }
  }

  cancel(id: number): void {
    this.#unanswered.get(id)?.abort();
    this.#unread.cancel(id);
  }

  /** Ends the run's use of the network. Requests that it has started get `graceMs` to be sent and answered. */
  async close(graceMs: number): Promise<void> {
    this.#unread.close();
    for (const id of this.#deadlines.keys()) if (!this.#unanswered.has(id)) this.#clearDeadline(id);
    if (this.#unanswered.size === 0) return;
    const timer = setTimeout(() => this.#unanswered.forEach((controller) => controller.abort()), graceMs);
    await new Promise<void>((resolve) => (this.#allAnswered = resolve));
    clearTimeout(timer);
  }

  /** Rejects when the time has run out. */
  #setDeadline(id: number, name: string, ms: number, endCall: (ok: boolean) => void): Promise<never> {
    return new Promise((_, reject) => {
      const expire = (): void => {
        const error = new Error(`The API "${name}" did not answer within ${ms} ms (timeoutMs).`);
        this.#deadlines.set(id, { timer, error: Object.assign(error, { name: "TimeoutError" }) });
        endCall(false);
        this.cancel(id);
        reject(error);
      };
      const timer = setTimeout(expire, Math.min(ms, LONGEST_TIMER_MS));
      this.#deadlines.set(id, { timer });
    });
  }

  /** Gives the error for a call whose time had run out, which is then the reason for whatever else failed. */
  #clearDeadline(id: number): Error | undefined {
    const { timer, error } = this.#deadlines.get(id) ?? {};
    clearTimeout(timer);
    this.#deadlines.delete(id);
    return error;
  }

  async #send(
    id: number,
    request: FetchRequest,
    isCredential: IsCredential,
    endCall: (ok: boolean) => void,
  ): Promise<{ head: FetchHead; body: LimitedBody }> {
    if (this.#unanswered.has(id)) throw new TypeError(`There is a request ${id} already.`);
    const controller = new AbortController();
    this.#unanswered.set(id, controller);
    let releaseBytes: Release | undefined;
    try {
      releaseBytes = this.#egress.budgets.bytes(this.#out.tenant, bytesOf(request), "The request");
      await this.#options.beforeCallOut();
      const answer = await this.#turns(() => this.#exchange(request, isCredential, controller.signal));
      endCall(answer.head.status >= 200 && answer.head.status <= 299);
      return answer;
    } catch (error) {
      endCall(false);
      throw error;
    } finally {
      releaseBytes?.();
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
