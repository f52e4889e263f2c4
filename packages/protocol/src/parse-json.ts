const ESCAPE_IN_KEY = /\\.[^"\\]*"\s*:/;
const COLON = /\s*:/y;
/** Starts the stand-in for a key. */
const MARK = "\uE000";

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
      const key = JSON.parse(token) as string;
      const needsStandIn = key[0] === MARK || JSON.stringify(key).includes("\\");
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
 * `{"k":1,"\n":2}` as a backslash.
 */
export function parseJson(text: string): unknown {
  if (!text.includes("\\") || !ESCAPE_IN_KEY.test(text)) return JSON.parse(text);
  const keys: string[] = [];
  const plain = withPlainKeys(text, keys);
  if (keys.length === 0) return JSON.parse(plain);
  const realKey = (key: string): string | undefined => (key[0] === MARK ? keys[Number(key.slice(1))] : key);
  return JSON.parse(plain, (_, value: unknown) =>
    typeof value === "object" && value !== null && !Array.isArray(value)
      ? Object.fromEntries(Object.entries(value).map(([key, entry]) => [realKey(key), entry]))
      : value,
  );
}
