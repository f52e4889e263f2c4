import { arrayFrom, create, isArray, Map, Set, String, stringify } from "./primordials.ts";

/** A container that is being written, and the way to it. */
export interface Place {
  readonly parent: Place | undefined;
  readonly key: string;
  readonly depth: number;
  readonly original: unknown;
  readonly written: unknown;
}

/** What to do with the values that results and logs treat differently. */
export interface JsonPolicy {
  /** Sees every value first, and may replace it. */
  visit(value: unknown, key: string, parent: Place | undefined): unknown;
  cycle(key: string, parent: Place | undefined): unknown;
  /** The property name for a Map's key that is an object. */
  objectKey(mapKey: unknown, key: string, parent: Place | undefined): string;
}

export const isObject = (value: unknown): value is object => typeof value === "object" && value !== null;

export function pathTo(key: string, parent: Place | undefined, root: string): string {
  if (!parent) return root;
  const step = isArray(parent.written)
    ? `[${key}]`
    : /^[\p{L}_$][\p{L}\d_$]*$/u.test(key)
      ? `.${key}`
      : `[${stringify(key)}]`;
  return pathTo(parent.key, parent.parent, root) + step;
}

/** `JSON.stringify`, with sets as arrays, Maps as objects and BigInts as strings. */
export function toJson(root: unknown, policy: JsonPolicy): string | undefined {
  let place: Place | undefined;
  return stringify(root, function (this: unknown, key: string, given: unknown): unknown {
    while (place && place.written !== this) place = place.parent;
    const parent = place;
    const value = policy.visit(given, key, parent);
    if (typeof value === "bigint") return String(value);
    if (!isObject(value)) return value;
    for (let above = parent; above; above = above.parent)
      if (above.original === value) return policy.cycle(key, parent);

    let written: unknown = value;
    if (value instanceof Set) written = arrayFrom(value);
    if (value instanceof Map) {
      const entries = create(null) as Record<string, unknown>;
      for (const [name, entry] of value)
        entries[isObject(name) ? policy.objectKey(name, key, parent) : String(name)] = entry;
      written = entries;
    }
    place = { parent, key, depth: (parent?.depth ?? 0) + 1, original: value, written };
    return written;
  });
}
