// Checks JSON and cuts it into parts without building its values. Inputs then travel as their
// author spelt them, so a 64-bit integer keeps its digits, and only the guest pays for parsing a megabyte.
import {
  countValues,
  DEEPEST,
  fail,
  JsonLimitError,
  keyAt,
  OPEN_ARRAY,
  OPEN_OBJECT,
  skipSpace,
  skipValue,
  visitChildren,
} from "./json-grammar.ts";

export { JsonLimitError };

/** JSON as text, or as UTF-8 when it is large: each conversion of a megabyte takes a millisecond or two. */
export type JsonText = string | Buffer;

/** How to cut up a container. A value of any other kind is left whole. */
export interface Outline {
  kind: "object" | "array";
  /** The most children that it may have. */
  most?: number;
  /** How to cut up the child with this key, if at all. */
  child?(key: string): Outline | undefined;
}

/** A value within JSON text. */
export class JsonPart {
  /** Empty, unless it is an object's member. */
  readonly key: string;
  /** Present if it was cut up. */
  readonly children: JsonPart[] | undefined;
  readonly end: number;
  readonly #json: Buffer;
  readonly #start: number;

  constructor(json: Buffer, start: number, key: string, levels: number, outline: Outline | undefined) {
    this.#json = json;
    this.#start = start;
    this.key = key;
    if (!outline || json[start] !== (outline.kind === "object" ? OPEN_OBJECT : OPEN_ARRAY)) {
      this.end = skipValue(json, start, levels);
      return;
    }
    const children: JsonPart[] = (this.children = []);
    this.end = visitChildren(json, start, (at, keyStart) => {
      const childKey = outline.kind === "object" ? keyAt(json, keyStart) : "";
      if (children.length === outline.most) throw new JsonLimitError("entries");
      try {
        const child = new JsonPart(json, at, childKey, levels - 1, outline.child?.(childKey));
        children.push(child);
        return child.end;
      } catch (error) {
        if (error instanceof JsonLimitError) error.field = childKey;
        throw error;
      }
    });
  }

  get isObject(): boolean {
    return this.#json[this.#start] === OPEN_OBJECT;
  }

  get isArray(): boolean {
    return this.#json[this.#start] === OPEN_ARRAY;
  }

  /** About how many values it holds, at any depth. Parsing takes tens of bytes for each, however short its text. */
  countValues(): number {
    return this.isObject || this.isArray ? countValues(this.#json, this.#start, this.end) : 0;
  }

  /** In bytes. */
  get size(): number {
    return this.end - this.#start;
  }

  get bytes(): Buffer {
    return this.#json.subarray(this.#start, this.end);
  }

  get text(): string {
    return this.#json.toString("utf8", this.#start, this.end);
  }

  /** The text of each of its members, by key. As in `JSON.parse`, a repeated key's last value counts. */
  members(): Map<string, string> {
    return new Map(this.children?.map(({ key, text }) => [key, text]));
  }
}

/**
 * Checks text or valid UTF-8, and cuts it up as far as `outline` says. Throws a SyntaxError unless
 * it is JSON, and a {@link JsonLimitError} when it has too many entries or nests deeper than `maxDepth`.
 */
export function scanJson(given: string | Buffer, outline?: Outline, maxDepth = DEEPEST): JsonPart {
  const json = typeof given === "string" ? Buffer.from(given) : given;
  const root = new JsonPart(json, skipSpace(json, 0), "", maxDepth, outline);
  const end = skipSpace(json, root.end);
  return end < json.length ? fail(json, end) : root;
}

export function jsonMembers(json: string | Buffer): Map<string, string> {
  return scanJson(json, { kind: "object" }).members();
}
