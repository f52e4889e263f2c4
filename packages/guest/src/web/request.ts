import type { FetchRequest } from "@fnq/engine";
import { callHost } from "../isolate/host.ts";
import * as abort from "./abort.ts" with { lazy: "true" };
import { Body, shareContent, takeContent } from "./body.ts";
import { Headers, TOKEN } from "./headers.ts";
import { defineGetters, defineInterface, toChoice, toOptions, toString } from "./webidl.ts";

/** What only a browser acts on, with the defaults. A request keeps these for code that reads them back. */
const BROWSER_OPTIONS = {
  cache: "default",
  credentials: "same-origin",
  duplex: "half",
  integrity: "",
  keepalive: false,
  mode: "cors",
  referrer: "about:client",
  referrerPolicy: "",
};
type BrowserOption = keyof typeof BROWSER_OPTIONS;

export interface RequestInit extends Partial<Record<BrowserOption, unknown>> {
  method?: string;
  headers?: unknown;
  body?: unknown;
  redirect?: FetchRequest["redirect"];
  signal?: abort.AbortSignal | null;
}

/** A URL that a request takes as it is. The worker parses what it is asked to fetch, so `fetch` need not. */
export class UnparsedUrl {
  readonly href: string;

  constructor(href: string) {
    this.href = href;
  }
}

export function parseUrl(input: unknown): Record<"href" | "username" | "password", string> {
  const text = toString(input);
  const url = callHost<ReturnType<typeof parseUrl> | null>("web.parseUrl", text);
  if (!url) throw new TypeError(`Invalid URL: ${text}`);
  return url;
}

function hrefOf(input: unknown): string {
  if (input instanceof UnparsedUrl) return input.href;
  const { href, username, password } = parseUrl(input);
  if (username || password)
    throw new TypeError("A request's URL cannot hold credentials. Send an Authorization header.");
  return href;
}

function toMethod(given: unknown): string {
  const method = toString(given);
  if (!TOKEN.test(method)) throw new TypeError(`"${method}" is not a valid HTTP method.`);
  return method.toUpperCase();
}

/** The signal that a request was given, without making one where it was given none. */
export let signalOf: (request: Request) => abort.AbortSignal | undefined;

export class Request extends Body {
  readonly #url: string;
  readonly #method: string;
  readonly #redirect: FetchRequest["redirect"];
  readonly #options: RequestInit;
  #signal: abort.AbortSignal | undefined;

  static {
    signalOf = (request) => request.#signal;
    const names = Object.keys(BROWSER_OPTIONS) as BrowserOption[];
    defineGetters(this.prototype, names, (request, name) => request.#options[name] ?? BROWSER_OPTIONS[name]);
    defineInterface(this, { show: ["method", "url", "headers", "redirect", "bodyUsed"] });
  }

  constructor(input: unknown, init?: RequestInit | null) {
    const from = input instanceof Request ? input : undefined;
    const options = toOptions(init);
    const { body, signal } = options;
    const url = from?.url ?? hrefOf(input);
    const method = toMethod(options.method ?? from?.method ?? "GET");
    const redirect = toChoice("redirect", options.redirect ?? from?.redirect ?? "follow", [
      "follow",
      "manual",
      "error",
    ]);
    const headers = new Headers(options.headers ?? from?.headers);
    const content = body ?? (from ? takeContent(from) : null);
    if (content !== null && (method === "GET" || method === "HEAD")) {
      throw new TypeError(`A ${method} request cannot have a body.`);
    }

    super(content, headers);
    this.#url = url;
    this.#method = method;
    this.#redirect = redirect;
    this.#options = { ...(from && from.#options), ...options, body: undefined };
    this.#signal = signal === undefined ? from && from.#signal : (signal ?? undefined);
  }

  get url(): string {
    return this.#url;
  }

  get method(): string {
    return this.#method;
  }

  get redirect(): FetchRequest["redirect"] {
    return this.#redirect;
  }

  get signal(): abort.AbortSignal {
    return (this.#signal ??= new abort.AbortController().signal);
  }

  clone(): Request {
    return new Request(this, { body: shareContent(this) });
  }
}
