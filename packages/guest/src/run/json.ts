// The forms that results and logs give to objects that JSON has no form for.
//
// The isolate has its own `Headers`, `Response` and so on, and the sandbox has Node's. So they are recognised by
// `Symbol.toStringTag`, and read only through their standard members, which gives the same text in both.
import {
  apply,
  arrayFrom,
  create,
  Error,
  getOwnPropertyDescriptor,
  getPrototypeOf,
  hasOwn,
  isArray,
  keys,
  objectPrototype,
  objectToString,
  Set,
  String,
} from "./primordials.ts";

export type Fields = Record<string, unknown>;

export const isObject = (value: unknown): value is object => typeof value === "object" && value !== null;

/** Whether it is an array, or an object of no class. Nearly all data is, so this is asked first. */
export function isPlain(value: object): boolean {
  if (isArray(value)) return true;
  const prototype: unknown = getPrototypeOf(value);
  return prototype === objectPrototype || prototype === null;
}

/** Such as "Promise" or "RegExp". An instance of an ordinary class has "Object". */
export const tagOf = (value: object): string => apply(objectToString, value, []).slice(8, -1);

export const isError = (value: unknown): value is Error =>
  value instanceof Error || (isObject(value) && tagOf(value) === "Error");

/** `new Number(1)` and the like, which JSON writes as their values. */
export const isBoxed = (tag: string): boolean => tag === "Number" || tag === "String" || tag === "Boolean";

/** Whether JSON would write anything between its braces. It calls no getter. */
export const hasData = (value: object): boolean =>
  keys(value).some((key) => {
    const { get, value: entry } = getOwnPropertyDescriptor(value, key) as Fields;
    return get !== undefined || (entry !== undefined && typeof entry !== "function");
  });

/** The names of an error's own enumerable fields, and of the `errors` that an AggregateError hides. */
export function errorFieldNames(error: object): string[] {
  const names = keys(error).filter((key) => !["name", "message", "stack", "cause"].includes(key));
  return hasOwn(error, "errors") && !names.includes("errors") ? [...names, "errors"] : names;
}

function errorAsFields(error: Error): Fields {
  const fields = create(null) as Fields;
  for (const key of ["name", "message", ...errorFieldNames(error), "cause"]) fields[key] = error[key as keyof Error];
  return fields;
}

/** A name that is repeated, as `set-cookie` may be, has an array of its values. */
export function pairsAsFields(pairs: object): Fields {
  const fields = create(null) as Fields;
  for (const [name, value] of pairs as Iterable<[string, unknown]>) {
    const earlier = fields[name];
    if (isArray(earlier)) earlier.push(value);
    else fields[name] = name in fields ? [earlier, value] : value;
  }
  return fields;
}

/** The text, array or fields that stand for `value`, or `undefined` if it is not of a kind that has such a form. */
export function jsonForm(value: object, tag: string): string | object | undefined {
  if (value instanceof Set) return arrayFrom(value);
  if (isError(value)) return errorAsFields(value);
  if (tag === "Headers") return pairsAsFields(value);
  return tag === "URLSearchParams" || tag === "RegExp" ? String(value) : undefined;
}
