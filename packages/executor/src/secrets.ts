import type { Credentials } from "@fnq/engine";

export const MASK = "***";
/** Shorter values are too likely to be ordinary text. It is also the length that secrets are indexed by. */
const MIN_LENGTH = 8;
/** Characters compared for each character of text. Only secrets and text made to defeat the index come near it. */
const EFFORT = 200;

const jsonEscaped = (text: string): string => JSON.stringify(text).slice(1, -1);
const asciiEscaped = (text: string): string =>
  text.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** A secret as it looks after JSON, or any part of a URL, has escaped it. */
function spellings(secret: string): string[] {
  if (/^[\w.-]*$/.test(secret)) return [secret];
  const text = secret.toWellFormed();
  const url = Object.assign(new URL("http://host"), {
    password: text,
    pathname: `/${text}`,
    search: `?${text}`,
    hash: `#${text}`,
  });
  const component = encodeURIComponent(text);
  return [
    secret,
    secret.trim(),
    jsonEscaped(secret),
    jsonEscaped(jsonEscaped(secret)),
    asciiEscaped(jsonEscaped(secret)),
    component,
    component.replaceAll("%2F", "/"),
    encodeURI(text),
    new URLSearchParams([["", text]]).toString().slice(1),
    url.password,
    // Pasted into a URL, its own ? and # start the next part, which is escaped by other rules.
    ...["http://host/", "http://host/?"].map((start) => new URL(start + text).href.slice(start.length)),
    ...[url.pathname, url.search, url.hash].map((part) => part.slice(1)),
  ];
}

function valuesOf({ env, secrets, apis = {} }: Credentials): string[] {
  const headers = Object.values(apis).flatMap((api) => Object.values(api.headers ?? {}));
  // A server that rejects "Bearer abc" usually quotes only the "abc".
  const tokens = headers.map((value) => value.replace(/^(?:bearer|basic|token) +/i, ""));
  return [...(secrets?.map((name) => env[name] ?? "") ?? Object.values(env)), ...headers, ...tokens];
}

/** Finds one run's secrets in text, in time that does not grow with their number. */
export class Secrets {
  readonly #credentials: Credentials;
  #byStart: Map<string, string[]> | undefined;
  readonly #firstUnits = new Set<number>();

  constructor(credentials: Credentials) {
    this.#credentials = credentials;
  }

  foundIn(text: string): boolean {
    return this.mask(text) !== text;
  }

  mask(text: string): string {
    return this.#scan(text, false).masked;
  }

  /** Masks text that may go on. `rest` is an ending that could be the start of a secret, to be given again with what follows. */
  maskSoFar(text: string): { masked: string; rest: string } {
    return this.#scan(text, true);
  }

  #index(): Map<string, string[]> {
    if (this.#byStart) return this.#byStart;
    this.#byStart = new Map();
    const secrets = valuesOf(this.#credentials).filter(({ length }) => length >= MIN_LENGTH);
    for (const spelling of new Set(secrets.flatMap(spellings))) {
      if (spelling.length < MIN_LENGTH) continue;
      const start = spelling.slice(0, MIN_LENGTH);
      const others = this.#byStart.get(start);
      if (others) others.push(spelling);
      else this.#byStart.set(start, [spelling]);
      this.#firstUnits.add(spelling.charCodeAt(0));
    }
    return this.#byStart;
  }

  #scan(text: string, mayGoOn: boolean): { masked: string; rest: string } {
    const index = text ? this.#index() : undefined;
    if (!index?.size) return { masked: text, rest: "" };

    let masked = "";
    /** The stretch that is being hidden. Secrets that overlap become one mask. */
    let [hiddenFrom, hiddenTo] = [0, 0];
    let maskedBefore = "";
    let effort = EFFORT * text.length + 10_000_000;
    for (let at = 0; at < text.length; at++) {
      if (!this.#firstUnits.has(text.charCodeAt(at))) continue;
      const start = text.slice(at, at + MIN_LENGTH);
      const candidates = start.length === MIN_LENGTH ? index.get(start) : mayGoOn ? index.keys() : undefined;
      for (const secret of candidates ?? []) {
        const here = text.slice(at, at + secret.length);
        effort -= secret.length > 1024 && here.length === secret.length ? secret.length / 16 : 16;
        if (here === secret || effort < 0) {
          if (at >= hiddenTo) {
            maskedBefore = masked + text.slice(hiddenTo, at);
            masked = maskedBefore + MASK;
            hiddenFrom = at;
          }
          // When searching costs too much, the rest is hidden rather than shown unsearched.
          if (effort < 0) return { masked, rest: "" };
          hiddenTo = Math.max(hiddenTo, at + secret.length);
        } else if (mayGoOn && here.length < secret.length && secret.startsWith(here)) {
          if (at < hiddenTo) return { masked: maskedBefore, rest: text.slice(hiddenFrom) };
          return { masked: masked + text.slice(hiddenTo, at), rest: text.slice(at) };
        }
      }
    }
    return { masked: masked + text.slice(hiddenTo), rest: "" };
  }
}
