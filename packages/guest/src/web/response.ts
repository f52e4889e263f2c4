import type { FetchHead } from "@fnq/engine";
import { Body, type Chunks, shareContent } from "./body.ts";
import { Headers, receiveHeaders } from "./headers.ts";

interface ResponseInit {
  status?: number;
  statusText?: string;
  headers?: unknown;
}

type Status = Pick<FetchHead, "status" | "statusText" | "url" | "redirected">;

/** A response as it came from the network. */
export let receivedResponse: (head: FetchHead, body: Chunks | null) => Response;

export class Response extends Body {
  #status: Status;

  static {
    receivedResponse = ({ status, statusText, url, redirected, headers }, body) => {
      const response = new Response(body);
      receiveHeaders(response.headers, headers);
      response.#status = { status, statusText, url, redirected };
      return response;
    };
  }

  static json(value: unknown, init?: ResponseInit): Response {
    const headers = new Headers(init?.headers);
    if (!headers.has("content-type")) headers.set("content-type", "application/json");
    return new Response(JSON.stringify(value), { status: init?.status, statusText: init?.statusText, headers });
  }

  static redirect(url: unknown, status = 302): Response {
    return new Response(null, { status, headers: { location: url } });
  }

  static error(): Response {
    return receivedResponse({ status: 0, statusText: "", url: "", redirected: false, headers: [] }, null);
  }

  constructor(body?: unknown, init?: ResponseInit) {
    super(body, new Headers(init?.headers));
    const status = Number(init?.status ?? 200);
    if (!(status >= 200 && status <= 599)) throw new RangeError("status must be from 200 to 599.");
    this.#status = { status, statusText: String(init?.statusText ?? ""), url: "", redirected: false };
  }

  get status(): number {
    return this.#status.status;
  }

  get statusText(): string {
    return this.#status.statusText;
  }

  get ok(): boolean {
    return this.status >= 200 && this.status <= 299;
  }

  get url(): string {
    return this.#status.url;
  }

  get redirected(): boolean {
    return this.#status.redirected;
  }

  get type(): string {
    return this.status === 0 ? "error" : this.url ? "basic" : "default";
  }

  clone(): Response {
    const copy = new Response(shareContent(this), { headers: this.headers });
    copy.#status = this.#status;
    return copy;
  }

  get [Symbol.toStringTag](): string {
    return "Response";
  }
}
