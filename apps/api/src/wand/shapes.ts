// Describes inputs to a model as types, such as `{rows: {amount: number}[]}`, so that their values stay private.
import { firstChildren, type JsonPart } from "@fnq/json";

const MAX_DEPTH = 6;
const MAX_FIELDS = 40;
/** An array's type is taken from so many of its first items. */
const SAMPLED_ITEMS = 3;
/** Once an input's shape is about this long, the fields that remain are left out. */
const MAX_SHAPE_CHARS = 4000;

/** A key that is itself data, as in a map by customer: an e-mail address, a URL, an id, a date or a long text. */
const DATA_KEY = /\S@|:\/\/|\d{4}|^\d[\d.:]*$|^(?=.*\d)\S{20}|^.{65}/s;
const SCALARS: Record<string, string> = { '"': "string", t: "boolean", f: "boolean", n: "null" };

const union = (types: string[]): string => [...new Set(types)].join(" | ");

function fieldName(key: string): string {
  if (DATA_KEY.test(key)) return "[key: string]";
  return /^[\p{L}_$][\p{L}\p{N}_$]*$/u.test(key) ? key : JSON.stringify(key);
}

/** The type of a value. It reads no more of a large one than it describes. */
export function shapeOf(input: JsonPart): string {
  let charsLeft = MAX_SHAPE_CHARS;

  function ofArray(array: JsonPart, depth: number): string {
    const types = new Set(firstChildren(array, SAMPLED_ITEMS).map((item) => describe(item, depth + 1)));
    return types.size > 1 ? `(${union([...types])})[]` : `${union([...types]) || "unknown"}[]`;
  }

  function ofObject(object: JsonPart, depth: number): string {
    const fields = new Map<string, string>();
    for (const [index, member] of firstChildren(object, MAX_FIELDS + 1).entries()) {
      if (index === MAX_FIELDS || charsLeft <= 0) return `{${[...fields.values(), "…"].join(", ")}}`;
      const name = fieldName(member.key);
      charsLeft -= name.length;
      if (!fields.has(name)) fields.set(name, `${name}: ${describe(member, depth + 1)}`);
    }
    return `{${[...fields.values()].join(", ")}}`;
  }

  function describe(part: JsonPart, depth: number): string {
    charsLeft -= "boolean, ".length;
    if (part.isArray) return depth < MAX_DEPTH ? ofArray(part, depth) : "unknown[]";
    if (part.isObject) return depth < MAX_DEPTH ? ofObject(part, depth) : "{…}";
    return SCALARS[part.bytes.toString("latin1", 0, 1)] ?? "number";
  }

  return describe(input, 0);
}
