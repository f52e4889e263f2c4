// The host parses; these classes only hold the parts.
import { callHost } from "../isolate/host.ts";
import { EntryList } from "./entry-list.ts";
import { PAIRS, showPairs } from "./pairs.ts";
import { defineInterface, isReference, requireArguments, toPairs, toText } from "./webidl.ts";

const SETTABLE = [
  "href",
  "protocol",
  "username",
  "password",
  "host",
  "hostname",
  "port",
  "pathname",
  "search",
  "hash",
] as const;
type Parts = Record<(typeof SETTABLE)[number] | "origin", string>;

/** Told when the params of a URL change. */
const owners = new WeakMap<object, () => void>();
const changed = (params: object): void => owners.get(params)?.();

function fill(params: URLSearchParams, query: string): void {
  const entries = params[PAIRS]();
  entries.length = 0;
  if (query) for (const entry of callHost<[string, string][]>("web.parseQuery", query)) entries.push(entry);
}

const percentEncode = (character: string): string => `%${character.charCodeAt(0).toString(16).toUpperCase()}`;
const formEncode = (text: string): string =>
  encodeURIComponent(text)
    .replace(/[!'()~]/g, percentEncode)
    .replaceAll("%20", "+");

export class URLSearchParams extends EntryList<string> {
  static {
    defineInterface(this, { show: showPairs });
  }

  constructor(init: unknown = "") {
    super({ toValue: toText, changed });
    if (isReference(init)) for (const [name, value] of toPairs(init, toText)) this.append(name, value);
    else fill(this, toText(init ?? ""));
  }

  get size(): number {
    return this[PAIRS]().length;
  }

  sort(): void {
    this[PAIRS]().sort(([a], [b]) => (a < b ? -1 : Number(a > b)));
    changed(this);
  }

  override toString(): string {
    return this[PAIRS]()
      .map(([name, value]) => `${formEncode(name)}=${formEncode(value)}`)
      .join("&");
  }
}

const parseUrl = (input: unknown, base?: unknown): Parts | null =>
  callHost("web.parseUrl", toText(input), base === undefined ? undefined : toText(base));

/** Deep equality sees only own properties. Without this one, it would take any two URLs to be equal. */
const HREF = Symbol("href");
export const OWN_HREF = {
  __proto__: null,
  enumerable: true,
  get(this: URL): string {
    return this.href;
  },
};

export class URL {
  declare href: string;
  #parts: Parts;
  #params: URLSearchParams | undefined;
  /** The params have changed, and the parts will follow when one is read. */
  #stale = false;

  static {
    defineInterface(this, { show: (url) => ({ ...url.#current(), searchParams: url.searchParams }) });
    for (const part of [...SETTABLE, "origin"] as const) {
      Object.defineProperty(this.prototype, part, {
        configurable: true,
        enumerable: true,
        get(this: URL) {
          return this.#current()[part];
        },
        set:
          part === "origin"
            ? undefined
            : function (this: URL, value: unknown) {
                this.#parts = callHost("web.changeUrl", this.#current().href, part, toText(value));
                if (this.#params && (part === "href" || part === "search")) fill(this.#params, this.#parts.search);
              },
      });
    }
  }

  static canParse(input: unknown, base?: unknown): boolean {
    return parseUrl(input, base) !== null;
  }

  static parse(input: unknown, base?: unknown): URL | null {
    return URL.canParse(input, base) ? new URL(input, base) : null;
  }

  constructor(input: unknown, base?: unknown) {
    requireArguments("URL", arguments.length, 1);
    const parts = parseUrl(input, base);
    if (!parts) throw Object.assign(new TypeError("Invalid URL"), { code: "ERR_INVALID_URL", input });
    this.#parts = parts;
    Object.defineProperty(this, HREF, OWN_HREF);
  }

  #current(): Parts {
    if (this.#stale) this.#parts = callHost("web.changeUrl", this.#parts.href, "search", String(this.#params));
    this.#stale = false;
    return this.#parts;
  }

  get searchParams(): URLSearchParams {
    if (!this.#params) {
      this.#params = new URLSearchParams(this.#parts.search);
      owners.set(this.#params, () => (this.#stale = true));
    }
    return this.#params;
  }

  toString(): string {
    return this.href;
  }

  toJSON(): string {
    return this.href;
  }
}
