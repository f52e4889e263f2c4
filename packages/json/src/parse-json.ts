const ESCAPE_IN_KEY = /\\.[^"\\]*"\s*:/;
const COLON = /\s*:/y;
/** Starts the stand-in for a key. */
const MARK = "\uE000";

// In a guest, the global ones are replaced.
const { parse, stringify } = JSON;

export type Reviver = (this: unknown, key: string, value: unknown, context: { source?: string }) => unknown;

/** It may also be true of text that has none. */
export const hasEscapedKey = (text: string): boolean => text.includes("\\") && ESCAPE_IN_KEY.test(text);

/** The index of the quote that ends the string opened at `start`. */
function stringEnd(text: string, start: number): number {
  let end = start + 1;
  while (end < text.length && text[end] !== '"') end += text[end] === "\\" ? 2 : 1;
  return end;
}

/** The text with no escape in any key. A key that needs one is added to `keys`, and replaced by its place there. */
function withPlainKeys(text: string, keys: string[]): string {
  const spellings = new Map<string, string>();
  let plain = "";
  let copiedTo = 0;
  for (let start = text.indexOf('"'), end = 0; start !== -1; start = text.indexOf('"', end)) {
    COLON.lastIndex = end = stringEnd(text, start) + 1;
    const token = COLON.test(text) ? text.slice(start, end) : "";
    if (!token.includes("\\") && token[1] !== MARK) continue;
    if (!spellings.has(token)) {
      const key = parse(token) as string;
      const needsStandIn = key[0] === MARK || stringify(key).includes("\\");
      spellings.set(token, `"${needsStandIn ? MARK + (keys.push(key) - 1) : key}"`);
    }
    plain += text.slice(copiedTo, start) + spellings.get(token);
    copiedTo = end;
  }
  return plain + text.slice(copiedTo);
}

/**
 * `JSON.parse`, without a fault of V8 13.6: it guesses a key from objects that it has seen, and checks
 * the guess against the text with its escapes undecoded. After `{"k":1,"\\":2}` it reads the key of
 * `{"k":1,"\n":2}` as a backslash. A reviver's `this` has a stand-in for each key that needs an escape.
 */
export function parseJson(text: string, reviver?: Reviver): unknown {
  if (!hasEscapedKey(text)) return parse(text, reviver);
  const keys: string[] = [];
  const plain = withPlainKeys(text, keys);
  if (keys.length === 0) return parse(plain, reviver);
  const realKey = (key: string): string => (key[0] === MARK ? (keys[Number(key.slice(1))] ?? key) : key);
  return parse(plain, function (key, parsed: unknown, context) {
    const hasStandIn = typeof parsed === "object" && parsed && Object.keys(parsed).some((name) => name[0] === MARK);
    const value = hasStandIn
      ? Object.fromEntries(Object.entries(parsed).map(([name, entry]) => [realKey(name), entry]))
      : parsed;
    return reviver ? reviver.call(this, realKey(key), value, context) : value;
  });
}
