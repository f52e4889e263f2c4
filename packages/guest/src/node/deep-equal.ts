// In the guest, as a copy for the host would lose functions and prototypes, and comparing sets can take long.
import { isObject } from "../run/json.ts";

type Pairs = Map<object, Set<object>>;

const BY_VALUE = [Date, Number, String, Boolean, BigInt, Symbol];

const keysOf = (object: object): PropertyKey[] =>
  Reflect.ownKeys(object).filter((key) => Object.prototype.propertyIsEnumerable.call(object, key));

/** What an object holds besides its enumerable properties, where order counts. */
function innerState(object: object): unknown[] {
  if (BY_VALUE.some((kind) => object instanceof kind)) return [object.valueOf()];
  if (object instanceof RegExp) return [object.source, object.flags, object.lastIndex];
  if (object instanceof Error) return [object.name, object.message, object.cause];
  if (object instanceof ArrayBuffer) return [new Uint8Array(object)];
  if (object instanceof DataView) return [new Uint8Array(object.buffer, object.byteOffset, object.byteLength)];
  if (Array.isArray(object)) return [object.length];
  const tag: unknown = Reflect.get(object, Symbol.toStringTag);
  return tag === "URL" || tag === "URLSearchParams" ? [String(object)] : [];
}

function sameMembers(a: Iterable<unknown>, b: Iterable<unknown>, open: Pairs): boolean {
  const unmatched = new Set(b);
  for (const member of a) {
    const twin = unmatched.has(member) ? member : unmatched.values().find((other) => equal(member, other, open));
    if ((twin === undefined && member !== undefined) || !unmatched.delete(twin)) return false;
  }
  return unmatched.size === 0;
}

/** `open` holds the pairs that are being compared further up, which a cycle may take to be equal. */
function equal(a: unknown, b: unknown, open: Pairs): boolean {
  if (Object.is(a, b)) return true;
  if (!isObject(a) || !isObject(b) || Object.getPrototypeOf(a) !== Object.getPrototypeOf(b)) return false;
  const partners = open.get(a) ?? new Set();
  if (partners.has(b)) return true;
  open.set(a, partners.add(b));
  const [keys, state] = [keysOf(a), innerState(b)];
  const same =
    keys.length === keysOf(b).length &&
    innerState(a).every((value, index) => equal(value, state[index], open)) &&
    keys.every((key) => Object.hasOwn(b, key) && equal(Reflect.get(a, key), Reflect.get(b, key), open)) &&
    (!(a instanceof Set || a instanceof Map) || sameMembers(a, b as Iterable<unknown>, open));
  partners.delete(b);
  return same;
}

export const isDeepStrictEqual = (a: unknown, b: unknown): boolean => equal(a, b, new Map());
