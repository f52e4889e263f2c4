const { rawJSON } = JSON as unknown as { rawJSON(text: string): unknown };

/** Like `JSON.parse`, but `JSON.stringify` gives each number back as it was written: Python tells `1.0` from `1`. */
export function parseExactly(text: string): unknown {
  return JSON.parse(text, (_, value: unknown, { source = "" }: { source?: string } = {}) =>
    typeof value === "number" && String(value) !== source ? rawJSON(source) : value,
  );
}
