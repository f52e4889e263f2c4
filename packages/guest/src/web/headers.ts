import { isObject } from "../run/json.ts";
import { pairsIn } from "./entry-list.ts";

function toName(name: unknown): string {
  const text = String(name);
  if (!/^[\w!#$%&'*+.^`|~-]+$/.test(text)) throw new TypeError(`"${text}" is not a valid header name.`);
  return text.toLowerCase();
}

function toValue(name: string, value: unknown): string {
  const text = String(value).trim();
  // The value is left out of the message, as it is often a secret.
  if (/[\r\n\u0100-\uffff]/.test(text) || text.includes("\0")) {
    throw new TypeError(`The value of the header "${name}" must be one line of Latin-1 text.`);
  }
  return text;
}

/** Headers from the network. Few functions look at them, so they are taken in when one does. */
export let receiveHeaders: (headers: Headers, pairs: [string, string][]) => void;

export class Headers {
  #known: Map<string, string[]> | undefined;
  #received: [string, string][] = [];

  static {
    receiveHeaders = (headers, pairs) => void (headers.#received = pairs);
  }

  constructor(init?: unknown) {
    if (init === undefined) return;
    if (!isObject(init)) throw new TypeError("Headers must be an object or a list of pairs.");
    for (const [name, value] of pairsIn(init)) this.append(name, value);
  }

  get #values(): Map<string, string[]> {
    if (this.#known) return this.#known;
    this.#known = new Map();
    for (const [name, value] of this.#received) this.append(name, value);
    return this.#known;
  }

  append(name: unknown, value: unknown): void {
    const key = toName(name);
    this.#values.set(key, [...(this.#values.get(key) ?? []), toValue(key, value)]);
  }

  set(name: unknown, value: unknown): void {
    const key = toName(name);
    this.#values.set(key, [toValue(key, value)]);
  }

  get(name: unknown): string | null {
    return this.#values.get(toName(name))?.join(", ") ?? null;
  }

  getSetCookie(): string[] {
    return [...(this.#values.get("set-cookie") ?? [])];
  }

  has(name: unknown): boolean {
    return this.#values.has(toName(name));
  }

  delete(name: unknown): void {
    this.#values.delete(toName(name));
  }

  forEach(visit: (value: string, name: string, headers: Headers) => void, receiver?: unknown): void {
    for (const [name, value] of this) visit.call(receiver, value, name, this);
  }

  *entries(): Generator<[string, string]> {
    for (const name of [...this.#values.keys()].sort()) {
      for (const value of name === "set-cookie" ? this.getSetCookie() : [this.get(name) ?? ""]) yield [name, value];
    }
  }

  keys(): Iterator<string> {
    return this.entries().map(([name]) => name);
  }

  values(): Iterator<string> {
    return this.entries().map(([, value]) => value);
  }

  [Symbol.iterator](): Generator<[string, string]> {
    return this.entries();
  }

  get [Symbol.toStringTag](): string {
    return "Headers";
  }
}
