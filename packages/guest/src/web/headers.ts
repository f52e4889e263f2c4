import { type Pair, PAIRS, Pairs, showPairs } from "./pairs.ts";
import { defineInterface, isReference, requireArguments, toPairs, toString } from "./webidl.ts";

/** What HTTP allows as a method or a header's name. */
export const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;
const OUTER_WHITESPACE = /^[\t\n\r ]+|(?<![\t\n\r ])[\t\n\r ]+$/g;

function toName(name: unknown): string {
  const text = toString(name);
  if (!TOKEN.test(text)) throw new TypeError(`"${text}" is not a valid header name.`);
  return text.toLowerCase();
}

function toValue(name: string, value: unknown): string {
  const text = toString(value).replace(OUTER_WHITESPACE, "");
  // The value is left out of the message, as it is often a secret.
  if (/[\r\n\u0100-\uffff]/.test(text) || text.includes("\0")) {
    throw new TypeError(`The value of the header "${name}" must be one line of Latin-1 text.`);
  }
  return text;
}

/** A server would read `a=1, b=2` as one cookie. */
const join = (name: string, values: string[]): string => values.join(name === "cookie" ? "; " : ", ");

/** Headers from the network. Few functions look at them, so they are taken in when one does. */
export let receiveHeaders: (headers: Headers, pairs: Pair<string>[]) => void;

export let makeImmutable: (headers: Headers) => void;

export class Headers extends Pairs<string> {
  #known: Map<string, string[]> | undefined;
  #received: Pair<string>[] = [];
  /** What iteration gives, until the next change. */
  #sorted: Pair<string>[] | undefined;
  #immutable = false;

  static {
    receiveHeaders = (headers, pairs) => void (headers.#received = pairs);
    makeImmutable = (headers) => void (headers.#immutable = true);
    defineInterface(this, { show: showPairs });
  }

  constructor(init?: unknown) {
    super();
    if (init === undefined) return;
    if (!isReference(init)) throw new TypeError("Headers must be an object or a list of pairs.");
    for (const [name, value] of toPairs(init, toString)) this.#append(name, value);
  }

  get #values(): Map<string, string[]> {
    if (this.#known) return this.#known;
    this.#known = new Map();
    for (const [name, value] of this.#received) this.#append(name, value);
    return this.#known;
  }

  #valuesToChange(): Map<string, string[]> {
    if (this.#immutable) throw new TypeError("These headers cannot be changed. Copy them with new Headers(headers).");
    this.#sorted = undefined;
    return this.#values;
  }

  #append(name: unknown, value: unknown): void {
    const key = toName(name);
    const text = toValue(key, value);
    const values = this.#valuesToChange();
    if (!values.get(key)?.push(text)) values.set(key, [text]);
  }

  append(name: unknown, value: unknown): void {
    requireArguments("append", arguments.length, 2);
    this.#append(name, value);
  }

  set(name: unknown, value: unknown): void {
    requireArguments("set", arguments.length, 2);
    const key = toName(name);
    const text = toValue(key, value);
    this.#valuesToChange().set(key, [text]);
  }

  get(name: unknown): string | null {
    const key = toName(name);
    const values = this.#values.get(key);
    return values ? join(key, values) : null;
  }

  getSetCookie(): string[] {
    return [...(this.#values.get("set-cookie") ?? [])];
  }

  has(name: unknown): boolean {
    return this.#values.has(toName(name));
  }

  delete(name: unknown): void {
    const key = toName(name);
    this.#valuesToChange().delete(key);
  }

  [PAIRS](): Pair<string>[] {
    return (this.#sorted ??= [...this.#values]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .flatMap(([name, values]) =>
        (name === "set-cookie" ? values : [join(name, values)]).map((value): Pair<string> => [name, value]),
      ));
  }
}
