// JSON whose numbers keep their spelling. Python tells 1.0 from 1, and its integers outgrow a double.

/** Absent from older browsers, where numbers are doubles as usual. */
const raw = JSON as { rawJSON?(text: string): object; isRawJSON?(value: unknown): boolean };

function keepSpelling(_key: string, value: unknown, context?: { source?: string }): unknown {
  if (typeof value !== "number" || context?.source === undefined || context.source === String(value)) return value;
  return raw.rawJSON?.(context.source) ?? value;
}

/** `JSON.stringify` writes the numbers of this value as they were read. */
export const parseExact = (text: string): unknown => JSON.parse(text, keepSpelling);

/** Whether a value from {@link parseExact} is an object or an array. */
export const hasChildren = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !raw.isRawJSON?.(value);
