import type { FetchRequest } from "@fnq/engine";
import { callHost } from "../isolate/host.ts";
import { Body, contentOf, shareContent } from "./body.ts";
import * as events from "./events.ts" with { lazy: "true" };
import type { AbortSignal } from "./events.ts";
import { Headers } from "./headers.ts";

export interface RequestInit {
  method?: string;
  headers?: unknown;
  body?: unknown;
  redirect?: FetchRequest["redirect"];
  signal?: AbortSignal | null;
}

/** A URL that a request takes as it is. The worker parses what it is asked to fetch, so `fetch` need not. */
export class UnparsedUrl {
  readonly href: string;

  constructor(href: string) {
    this.href = href;
  }
}

function hrefOf(input: unknown): string {
  const url = input instanceof UnparsedUrl ? input : callHost<{ href: string } | null>("web.parseUrl", String(input));
  if (!url) throw new TypeError(`Invalid URL: ${String(input)}`);
  return url.href;
}

/** The signal that a request was given, without making one where it was given none. */
export let signalOf: (request: Request) => AbortSignal | undefined;

export class Request extends Body {
  readonly url: string;
  readonly method: string;
  readonly redirect: FetchRequest["redirect"];
  #signal: AbortSignal | undefined;

  static {
    signalOf = (request) => request.#signal;
  }

  constructor(input: unknown, init?: RequestInit | null) {
    const from = input instanceof Request ? input : undefined;
    const body = init?.body ?? (from && contentOf(from, true));
    super(body, new Headers(init?.headers ?? from?.headers));

    this.url = from?.url ?? hrefOf(input);
    this.method = String(init?.method ?? from?.method ?? "GET").toUpperCase();
    this.redirect = init?.redirect ?? from?.redirect ?? "follow";
    this.#signal = init?.signal ?? (from && from.#signal);

    if (!["follow", "manual", "error"].includes(this.redirect))
      throw new TypeError('redirect must be "follow", "manual" or "error".');
    if (contentOf(this, false) !== null && (this.method === "GET" || this.method === "HEAD")) {
      throw new TypeError(`A ${this.method} request cannot have a body.`);
    }
  }

  get signal(): AbortSignal {
    return (this.#signal ??= new events.AbortSignal());
  }

  clone(): Request {
    return new Request(this, { body: shareContent(this) });
  }

  get [Symbol.toStringTag](): string {
    return "Request";
  }
}
