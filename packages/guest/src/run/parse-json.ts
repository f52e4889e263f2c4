import { isObject } from "./json.ts";
import { isArray, parse } from "./primordials.ts";

const ESCAPE_IN_KEY = /\\.[^"\\]*"\s*:/;
const STRING = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?/g;

/**
 * `JSON.parse`, without a fault of V8 13.6: it guesses a key from objects that it has seen, and checks
 * the guess against the text with its escapes undecoded. After `{"k":1,"\\":2}` it reads the key of
 * `{"k":1,"\n":2}` as a backslash. So text with an escape in a key is parsed with numbers for its keys.
 */
export function parseJson(text: string): unknown {
  if (!text.includes("\\") || !ESCAPE_IN_KEY.test(text)) return parse(text);
  const keys: string[] = [];
  const standIns = new Map<string, string>();
  const numbered = text.replace(STRING, (all, token: string, colon?: string) => {
    if (!colon) return all;
    if (!standIns.has(token)) standIns.set(token, `"#${keys.push(parse(token) as string) - 1}":`);
    return standIns.get(token) ?? all;
  });
  return parse(numbered, (_, value: unknown) =>
    isObject(value) && !isArray(value)
      ? Object.fromEntries(Object.entries(value).map(([key, entry]) => [keys[Number(key.slice(1))], entry]))
      : value,
  );
}
