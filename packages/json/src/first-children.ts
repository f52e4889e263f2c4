import { DEEPEST, keyAt, visitChildren } from "./json-grammar.ts";
import { JsonPart } from "./json-text.ts";

/** The first members of an object or items of an array, however many more it has. Other values have none. */
export function firstChildren(parent: JsonPart, most: number): JsonPart[] {
  if (!parent.isObject && !parent.isArray) return [];
  const { bytes, isObject } = parent;
  const children: JsonPart[] = [];
  visitChildren(bytes, 0, (start, keyStart) => {
    const child = new JsonPart(bytes, start, isObject ? keyAt(bytes, keyStart) : "", DEEPEST, undefined);
    return children.push(child) < most ? child.end : bytes.length - 1;
  });
  return children;
}
