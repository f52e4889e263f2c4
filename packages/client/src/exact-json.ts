// JSON that survives a round trip through JavaScript. `JSON.parse` loses two things that Python keeps: the spelling
// of a number (1.0 is not 1, and integers outgrow a double), and the order of keys that look like integers.

/** Absent from older browsers, where numbers are doubles as usual. */
const raw = JSON as { rawJSON?(text: string): object; isRawJSON?(value: unknown): boolean };

/** The start of a key that is all digits. It cannot match within a string, where a quote follows a backslash. */
const INTEGER_KEY = /[{,]\s*"(?=\d+"\s*:)/g;
/** Stands before such keys during parsing, so that they keep their place. No real key starts with it. */
const MARK = `${Math.random()}:`;

/** Whether a value from {@link parseExactly} is an object or an array. */
export const hasChildren = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !raw.isRawJSON?.(value);

function keepSpelling(_key: string, value: unknown, context?: { source?: string }): unknown {
  if (typeof value !== "number" || context?.source === undefined || context.source === String(value)) return value;
  return raw.rawJSON?.(context.source) ?? value;
}

/** Removes the marks. An ordinary object would then sort those keys, and only a proxy can list them in another order. */
function keepOrder(value: unknown): unknown {
  if (!hasChildren(value) || Array.isArray(value) || !Object.keys(value).some((key) => key.startsWith(MARK))) {
    return value;
  }
  const entries = Object.entries(value).map(([key, child]) => [key.replace(MARK, ""), child] as const);
  const keys = [...new Set(entries.map(([key]) => key))];
  return new Proxy(Object.fromEntries(entries), { ownKeys: () => keys });
}

/** Like `JSON.parse`, but `JSON.stringify` writes the value's numbers and keys as they were read. */
export function parseExactly(text: string): unknown {
  const marked = text.replace(INTEGER_KEY, `$&${MARK}`);
  if (marked.length === text.length) return JSON.parse(text, keepSpelling);
  // A syntax error must give its position in the text without the marks.
  JSON.parse(text);
  return JSON.parse(marked, (...args) => keepOrder(keepSpelling(...args)));
}
