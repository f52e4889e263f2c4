import { DEEPEST, keyAt, OPEN_OBJECT, skipValue, visitChildren } from "./json-grammar.ts";

/** A member of an object: its key, and where the key starts, the value starts and the value ends. */
export type JsonMember = { key: string; keyStart: number; start: number; end: number };

const [QUOTE, SPACE, DOT, BACKSLASH] = [0x22, 0x20, 0x2e, 0x5c];

/** Ignores case, spaces and dots. Undefined for a key with an escape or beyond ASCII, which only decoding can judge. */
function looseHash(json: Buffer, keyStart: number): number | undefined {
  let hash = 0;
  for (let at = keyStart + 1, code; (code = json[at] ?? QUOTE) !== QUOTE; at++) {
    if (code === BACKSLASH || code > 0x7f) return undefined;
    if (code !== SPACE && code !== DOT) hash = Math.imul(hash ^ (code | 0x20), 0x01000193) >> 1;
  }
  return hash;
}

/** The keys of a valid object, up to a number. */
export function firstKeys(object: Buffer, most: number): string[] {
  const keys: string[] = [];
  visitChildren(object, 0, (start, keyStart) =>
    keys.push(keyAt(object, keyStart)) < most ? skipValue(object, start, DEEPEST) : object.length - 1,
  );
  return keys;
}

/**
 * Finds some keys in objects that may have millions. Making a string of each would take seconds, so a key is decoded
 * only if its bytes could be one of those sought, give or take case, spaces and dots. The caller judges what it gets.
 */
export class KeySearch {
  readonly #hashes: Set<number | undefined>;
  readonly #onDecode: () => void;

  /** `onDecode` is called for each key that is decoded, and may throw to put an end to it. */
  constructor(keys: Iterable<string>, onDecode: () => void) {
    this.#hashes = new Set(Array.from(keys, (key) => looseHash(Buffer.from(JSON.stringify(key)), 0))).add(undefined);
    this.#onDecode = onDecode;
  }

  /** The members that may be sought. Valid JSON other than an object has none. */
  in(json: Buffer | undefined): JsonMember[] {
    if (json?.[0] !== OPEN_OBJECT) return [];
    const members: JsonMember[] = [];
    visitChildren(json, 0, (start, keyStart) => {
      const end = skipValue(json, start, DEEPEST);
      if (!this.#hashes.has(looseHash(json, keyStart))) return end;
      this.#onDecode();
      members.push({ key: keyAt(json, keyStart), keyStart, start, end });
      return end;
    });
    return members;
  }
}
