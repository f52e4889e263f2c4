import type { RefusalCode } from "@fnq/protocol/answers";
import { ConnectionError, RefusedError } from "./errors.ts";

export interface TransportOptions {
  /** Where the API is, such as `http://127.0.0.1:8080`. It may end in a path. */
  url: string;
  apiKey?: string;
  /** How often a request is sent again after a lost connection, 429, 502, 503 or 504. 5 by default. */
  retries?: number;
  /** Sent with every request. */
  headers?: Record<string, string>;
  fetch?: typeof fetch;
  /** Replaces `JSON.parse` for answers, for instance to keep the digits of large integers. */
  parseJson?: (text: string) => unknown;
}

export interface HttpCall {
  method: "GET" | "POST";
  path: string;
  /** Parameters that are `undefined` are left out, as are such headers. */
  query?: Record<string, string | number | boolean | undefined>;
  /** A string is JSON already. */
  body?: object | string;
  headers?: Record<string, string | undefined>;
  signal?: AbortSignal;
  /** A second copy would start a second run, so one is sent only if the first was certainly not accepted. */
  once?: boolean;
}

interface RefusalBody {
  error?: { code: RefusalCode; message: string; id?: string };
}

const FIRST_BACKOFF_MS = 200;
const LONGEST_BACKOFF_MS = 5000;
const QUEUE_FULL = 429;
const TRANSIENT_STATUSES = [QUEUE_FULL, 502, 503, 504];

export function pause(ms: number, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = (): void => {
      clearTimeout(timer);
      reject(signal?.reason);
    };
    const timer = setTimeout(() => {
      signal?.removeEventListener("abort", abort);
      resolve();
    }, ms);
    signal?.addEventListener("abort", abort, { once: true });
  });
}

/** Sends requests, repeats them where that is safe, and turns each failure into one of the client's errors. */
export class Transport {
  readonly parseJson: (text: string) => unknown;
  readonly #url: string;
  readonly #headers: Headers;
  readonly #retries: number;
  readonly #fetch: typeof fetch;

  constructor({ url, apiKey, retries = 5, headers, parseJson = JSON.parse, ...options }: TransportOptions) {
    const parsed = URL.canParse(url) ? new URL(url) : undefined;
    if (!parsed || !/^https?:$/.test(parsed.protocol) || parsed.href !== parsed.origin + parsed.pathname) {
      throw new TypeError("url must be like http://127.0.0.1:8080, with no password or query.");
    }
    // Checked here, because the error of `Headers` would quote the key.
    if (apiKey && !/^[!-~]+$/.test(apiKey)) throw new TypeError("The API key must be printable ASCII, with no spaces.");
    this.#url = parsed.href.replace(/\/$/, "");
    this.#headers = new Headers({ ...headers, ...(apiKey && { authorization: `Bearer ${apiKey}` }) });
    this.#retries = retries;
    this.#fetch = (input, init) => (options.fetch ?? fetch)(input, init);
    this.parseJson = parseJson;
  }

  json<Answer>(call: HttpCall): Promise<Answer> {
    return this.send(call, "application/json", async (response) => this.parseJson(await response.text()) as Answer);
  }

  /** `read` is called within the retry loop, so a connection that breaks during the body is tried again too. */
  async send<Answer>(call: HttpCall, type: string, read: (response: Response) => Promise<Answer>): Promise<Answer> {
    const { method, path, signal, once } = call;
    const url = new URL(this.#url + path);
    for (const [name, value] of Object.entries(call.query ?? {})) {
      if (value !== undefined) url.searchParams.set(name, String(value));
    }
    const body = typeof call.body === "object" ? JSON.stringify(call.body) : call.body;
    const headers = new Headers(this.#headers);
    headers.set("accept", type);
    if (body) headers.set("content-type", "application/json");
    for (const [name, value] of Object.entries(call.headers ?? {})) if (value !== undefined) headers.set(name, value);

    for (let retry = 0; ; retry++) {
      let error: RefusedError | ConnectionError;
      let retryAfterMs = 0;
      try {
        const response = await this.#fetch(url.href, { method, headers, body, signal });
        if (response.ok && response.headers.get("content-type")?.startsWith(type)) return await read(response);
        retryAfterMs = Number(response.headers.get("retry-after")) * 1000 || 0;
        error = await this.#errorIn(response);
      } catch (cause) {
        signal?.throwIfAborted();
        error = this.#unreachable(cause);
      }
      const { status } = error;
      const mayRepeat = once ? status === QUEUE_FULL : status === undefined || TRANSIENT_STATUSES.includes(status);
      if (!mayRepeat || retry >= this.#retries) throw error;
      const backoffMs = Math.min(FIRST_BACKOFF_MS * 2 ** retry, LONGEST_BACKOFF_MS);
      await pause(retryAfterMs + backoffMs * (0.5 + Math.random() / 2), signal);
    }
  }

  async #errorIn(response: Response): Promise<RefusedError | ConnectionError> {
    const { status } = response;
    const body = (await response.json().catch(() => null)) as RefusalBody | null;
    return body?.error?.code
      ? new RefusedError(status, body.error.code, body.error.message, body.error.id)
      : new ConnectionError(`${this.#url} answered with HTTP ${status}, but not as fnq does.`, { status });
  }

  #unreachable(cause: unknown): ConnectionError {
    // Node's fetch says only "fetch failed", and keeps the reason one level down.
    const { message, code } = ((cause as Error).cause ?? cause) as Error & { code?: string };
    return new ConnectionError(`Cannot reach fnq at ${this.#url} (${message || code}).`, { cause });
  }
}
