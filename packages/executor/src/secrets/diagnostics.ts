// A run's error and warnings, as callers may see them: masked, and of bounded size. They come from a guest, which
// can have put anything in any field.
import { type ErrorCause, type RunError, type Warning, WARNING_CODES } from "@fnq/protocol";
import type { Passage, Secrets } from "./secrets.ts";

const MAX_TEXT = 10_000;
const MAX_WARNINGS = 20;
const MAX_WARNING_TEXT = 2000;
/** For an error's `data` and all of its causes together. */
const MAX_DETAILS = { characters: 50_000, values: 2000, depth: 16 };
const LEFT_OUT = "…";

export interface Diagnostics {
  error?: RunError;
  warnings?: Warning[];
}

/** Gives the text that is to stand for this one, of which at most `most` characters are kept. */
type Show = (text: string, most: number) => string;

const isObject = (value: unknown): value is Record<string, unknown> => typeof value === "object" && value !== null;
const position = (value: unknown): number | undefined => (Number.isSafeInteger(value) ? (value as number) : undefined);

/** Copies what a guest gave, up to the limits, with each text passed through `show`. */
class BoundedCopy {
  readonly #show: Show;
  #characters = MAX_DETAILS.characters;
  #values = MAX_DETAILS.values;

  constructor(show: Show) {
    this.#show = show;
  }

  error({ code, name, message, line, column, lineText, stack, data, cause }: RunError): RunError {
    const text = (value: unknown): string | undefined =>
      typeof value === "string" ? this.#show(value, MAX_TEXT) : undefined;
    return {
      code,
      name: text(name),
      message: text(message) ?? "",
      line: position(line),
      column: position(column),
      lineText: text(lineText),
      stack: text(stack),
      ...this.#details(data, cause, 0),
    };
  }

  warnings(given: Warning[]): Warning[] | undefined {
    const kept = (Array.isArray(given) ? given.slice(0, MAX_WARNINGS) : [])
      .filter((warning) => WARNING_CODES.includes(warning?.code) && typeof warning.message === "string")
      .map(({ code, message, line, column }) => ({
        code,
        message: this.#show(message, MAX_WARNING_TEXT),
        line: position(line),
        column: position(column),
      }));
    return kept.length > 0 ? kept : undefined;
  }

  /** The causes' messages come first, as they say more than data does. */
  #details(data: unknown, cause: unknown, depth: number): Pick<ErrorCause, "data" | "cause"> {
    const copied =
      isObject(cause) && depth < MAX_DETAILS.depth
        ? {
            name: typeof cause.name === "string" ? this.#text(cause.name) : undefined,
            message: typeof cause.message === "string" ? this.#text(cause.message) : "",
            ...this.#details(cause.data, cause.cause, depth + 1),
          }
        : undefined;
    return { data: isObject(data) ? this.#object(data, 0) : undefined, cause: copied };
  }

  #text(text: string): string {
    const most = Math.min(MAX_TEXT, this.#characters);
    this.#characters -= Math.min(text.length, most);
    return this.#show(text, most);
  }

  #value(value: unknown, depth: number): unknown {
    this.#values--;
    if (typeof value === "string") return this.#text(value);
    if (typeof value === "number") {
      // A secret of digits may have been parsed.
      const shown = this.#show(String(value), MAX_TEXT);
      return shown === String(value) ? value : shown;
    }
    if (!isObject(value)) return typeof value === "boolean" ? value : null;
    if (depth >= MAX_DETAILS.depth || ArrayBuffer.isView(value)) return LEFT_OUT;
    if (!Array.isArray(value)) return this.#object(value, depth);
    const items: unknown[] = [];
    while (items.length < value.length && this.#hasRoom) items.push(this.#value(value[items.length], depth + 1));
    return items.length < value.length ? [...items, LEFT_OUT] : items;
  }

  #object(value: Record<string, unknown>, depth: number): Record<string, unknown> {
    const entries: [string, unknown][] = [];
    for (const key in ArrayBuffer.isView(value) ? {} : value) {
      if (!this.#hasRoom) return Object.fromEntries([...entries, [LEFT_OUT, LEFT_OUT]]);
      entries.push([this.#text(key), this.#value(value[key], depth + 1)]);
    }
    return Object.fromEntries(entries);
  }

  get #hasRoom(): boolean {
    return this.#values > 0 && this.#characters > 0;
  }
}

/** The copy is made twice: once to collect its texts, which are masked together, and once to put them in. */
export async function presentable({ error, warnings }: Diagnostics, secrets: Secrets): Promise<Diagnostics> {
  const copy = (show: Show): Diagnostics => {
    const bounded = new BoundedCopy(show);
    return { error: error && bounded.error(error), warnings: warnings && bounded.warnings(warnings) };
  };
  const passages: Passage[] = [];
  copy((text, cutAt) => (passages.push({ text, cutAt }), text));
  const masked = (await secrets.maskAll(passages)).values();
  return copy((text, most) => {
    const { value = "" } = masked.next();
    return text.length > most ? value.toWellFormed() + LEFT_OUT : value;
  });
}
