import type { FetchHead } from "@fnq/engine";
import { Body, shareContent } from "./body.ts";
import type { Chunks } from "./chunks.ts";
import { Headers, makeImmutable, receiveHeaders } from "./headers.ts";
import { parseUrl } from "./request.ts";
import { defineInterface, toOptions, toString } from "./webidl.ts";

interface ResponseInit {
  status?: number;
  statusText?: string;
  headers?: unknown;
}

type Status = Pick<FetchHead, "status" | "statusText" | "url" | "redirected">;

export const WITHOUT_BODY = [101, 204, 205, 304];
const REDIRECTS = [301, 302, 303, 307, 308];

function immutable(response: Response): Response {
  makeImmutable(response.headers);
  return response;
}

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
    defineInterface(this, { show: ["status", "statusText", "headers", "bodyUsed", "ok", "redirected", "type", "url"] });
  }

  static json(value: unknown, init?: ResponseInit): Response {
    const json = JSON.stringify(value) as string | undefined;
    if (json === undefined) throw new TypeError("The value cannot be JSON.");
    const { status, statusText, headers: given } = toOptions(init);
    const headers = new Headers(given);
    if (!headers.has("content-type")) headers.set("content-type", "application/json");
    return new Response(json, { status, statusText, headers });
  }

  static redirect(url: unknown, status = 302): Response {
    const location = parseUrl(url).href;
    if (!REDIRECTS.includes(Number(status))) throw new RangeError(`status must be one of: ${REDIRECTS.join(", ")}.`);
    return immutable(new Response(null, { status, headers: { location } }));
  }

  static error(): Response {
    return immutable(receivedResponse({ status: 0, statusText: "", url: "", redirected: false, headers: [] }, null));
  }

  constructor(body: unknown = null, init?: ResponseInit) {
    const { headers, status: code = 200, statusText: text = "" } = toOptions(init);
    const [status, statusText] = [Math.trunc(Number(code)), toString(text)];
    if (!(status >= 200 && status <= 599)) throw new RangeError("status must be from 200 to 599.");
    if (/[^\t -~\x80-\xff]/.test(statusText)) throw new TypeError("statusText must be one line of Latin-1 text.");
    if (body !== null && WITHOUT_BODY.includes(status)) throw new TypeError(`A ${status} response cannot have a body.`);
    super(body, new Headers(headers));
    this.#status = { status, statusText, url: "", redirected: false };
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
}
