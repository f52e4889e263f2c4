// What the web's classes have in common: how they read their arguments, and how they show and copy themselves.
// The rules are those of Web IDL, the language that the standards describe them in.
import * as domException from "./dom-exception.ts" with { lazy: "true" };

const INSPECT = Symbol.for("nodejs.util.inspect.custom");

/** The method by which `structuredClone` copies one of these objects, whose private fields V8 cannot see. */
export const CLONE = Symbol("clone");

type Inspect = (value: unknown, options: object) => string;

interface Traits<Instance> {
  /** What `util.inspect` shows: the names of getters, or a function that gives the content. */
  show?: (keyof Instance)[] | ((instance: Instance) => object);
  /** Without it, `structuredClone` refuses the class. */
  clone?(instance: Instance): object;
}

/** Whether any such class has been loaded. Until then, `structuredClone` need not look for their objects. */
export let anyInterface = false;

/** Gives a class its `Symbol.toStringTag`, by which results, logs and request bodies recognise it, and its traits. */
export function defineInterface<Instance extends object>(
  { name, prototype }: { name: string; prototype: Instance },
  { show, clone }: Traits<Instance> = {},
): void {
  anyInterface = true;
  const define = (key: symbol, value: unknown): unknown =>
    Object.defineProperty(prototype, key, { value, writable: key !== Symbol.toStringTag, configurable: true });
  define(Symbol.toStringTag, name);
  define(CLONE, function (this: Instance): object {
    if (!clone) throw new domException.DOMException(`A ${name} cannot be cloned.`, "DataCloneError");
    return clone(this);
  });
  if (!show) return;
  define(INSPECT, function (this: Instance, depth: number | null, options: object, inspect?: Inspect): unknown {
    const content = Array.isArray(show) ? Object.fromEntries(show.map((key) => [key, this[key]])) : show(this);
    if (typeof inspect !== "function") return content;
    return depth !== null && depth < 0 ? `[${name}]` : `${name} ${inspect(content, { ...options, depth })}`;
  });
}

/** Defines a getter for each name, all served by one function. */
export function defineGetters<Instance extends object, Name extends string>(
  prototype: Instance,
  names: readonly Name[],
  read: (instance: Instance, name: Name) => unknown,
): void {
  for (const name of names) {
    Object.defineProperty(prototype, name, {
      configurable: true,
      enumerable: true,
      get(this: Instance) {
        return read(this, name);
      },
    });
  }
}

export const isReference = (value: unknown): value is object => Object(value) === value;

/** Unlike `String`, this refuses a symbol. */
export const toString = (value: unknown): string => `${value as string}`;

/** A string with its lone surrogates replaced, so that it can be encoded. */
export const toText = (value: unknown): string => toString(value).toWellFormed();

export function requireArguments(method: string, given: number, needed: number): void {
  if (given < needed) throw new TypeError(`${method} needs ${needed} argument${needed > 1 ? "s" : ""}.`);
}

export function toOptions<Options extends object>(value: Options | null | undefined): Partial<Options> {
  if (value === undefined || value === null) return { __proto__: null } as object;
  if (!isReference(value)) throw new TypeError("The options must be an object.");
  return value;
}

export function toChoice<Choice extends string>(name: string, value: unknown, choices: readonly Choice[]): Choice {
  const text = toString(value) as Choice;
  if (!choices.includes(text)) throw new TypeError(`${name} must be one of: ${choices.join(", ")}.`);
  return text;
}

/** The items of an iterable object, each converted as it is read. A string is not one. */
export function toList<Item>(name: string, value: unknown, convert: (item: unknown) => Item): Item[] {
  const iterate: unknown = isReference(value) && Reflect.get(value, Symbol.iterator);
  if (typeof iterate !== "function") throw new TypeError(`${name} must be an array or another iterable object.`);
  return Array.from({ [Symbol.iterator]: () => iterate.call(value) as Iterator<unknown> }, (item) => convert(item));
}

/** The pairs in what URLSearchParams and Headers are constructed from: an iterable of pairs, or a record. */
export function toPairs(init: object, convert: (value: unknown) => string): [string, string][] {
  if (Reflect.get(init, Symbol.iterator) !== undefined) {
    return toList("The entries", init, (entry) => {
      const pair = toList("Each entry", entry, convert);
      if (pair.length !== 2) throw new TypeError("Each entry must be a [name, value] pair.");
      return pair as [string, string];
    });
  }
  const record = new Map<string, string>();
  for (const key of Reflect.ownKeys(init)) {
    if (Reflect.getOwnPropertyDescriptor(init, key)?.enumerable)
      record.set(convert(key), convert(Reflect.get(init, key)));
  }
  return [...record];
}
