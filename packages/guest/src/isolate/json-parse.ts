import { hasEscapedKey, parseJson, type Reviver } from "@fnq/json";
import { parse as nativeParse } from "../run/primordials.ts";

/** The author's `JSON.parse`. With V8's, the keys that one run has parsed could change those of the next. */
export const parse = (given: unknown, reviver?: Reviver): unknown => {
  const text = `${given as string}`;
  if (!hasEscapedKey(text)) return nativeParse(text, reviver);
  // For its syntax errors, whose positions are those of the text as it was given.
  nativeParse(text);
  return parseJson(text, typeof reviver === "function" ? reviver : undefined);
};
