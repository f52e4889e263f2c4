// Describes whatever a function threw, within bounds. Anything can be thrown, also things whose getters throw in turn.
import type { GuestFailure } from "@fnq/engine";
import { show } from "./format.ts";
import { errorFieldNames, type Fields, isError, isObject } from "./json.ts";
import { ERROR_FIELD_DEPTH, Preview } from "./preview.ts";
import { create, Set } from "./primordials.ts";

type Cause = NonNullable<GuestFailure["cause"]>;

// The Python guest has the same bounds, in failure.py.

/** The worker masks secrets in a message and then shortens it. These are longer, so that it finds them whole. */
const MAX_MESSAGE_CHARS = 100_000;
const MAX_CAUSE_MESSAGE_CHARS = 16_000;
const MAX_CAUSES = 8;
const MAX_NAME_CHARS = 200;
const MAX_FIELDS = 50;
/** Each field has its own room, so that a large one does not crowd out the `status` that comes after it. */
const MAX_FIELD_CHARS = 8000;
/** The room of all fields, with those of the causes. Once it is used up, only short values are kept. */
const MAX_DATA_CHARS = 32_000;
const SHORT_CHARS = 100;
/** What an item or a field counts as. It keeps their number below the 2,000 at which the worker stops copying. */
const ENTRY_CHARS = 25;

/** Libraries also throw plain objects with a message. */
const isErrorLike = (value: unknown): value is Error =>
  isError(value) || (isObject(value) && typeof (value as Fields).message === "string");

class Describer {
  #dataRoom = MAX_DATA_CHARS;
  readonly #seen = new Set<unknown>();

  describe(thrown: unknown, maxChars: number): Cause {
    this.#seen.add(thrown);
    try {
      if (isErrorLike(thrown)) {
        const { name, message, cause } = thrown;
        const follows = cause !== undefined && !this.#seen.has(cause) && this.#seen.size <= MAX_CAUSES;
        return {
          name: typeof name === "string" ? name.slice(0, MAX_NAME_CHARS) : undefined,
          message: show(message, maxChars).slice(0, maxChars),
          data: this.#data(thrown),
          cause: follows ? this.describe(cause, MAX_CAUSE_MESSAGE_CHARS) : undefined,
        };
      }
    } catch {
      // It is shown like any other value.
    }
    return { message: show(thrown, maxChars).slice(0, maxChars) };
  }

  #data(error: object): Fields | undefined {
    let data: Fields | undefined;
    const names = errorFieldNames(error).filter((name) => name.length <= MAX_NAME_CHARS);
    for (const name of names.slice(0, MAX_FIELDS)) {
      const value = this.#field(error, name);
      if (value !== undefined) (data ??= create(null) as Fields)[name] = value;
    }
    if (data && names.length > MAX_FIELDS) data["…"] = `${names.length - MAX_FIELDS} more`;
    return data;
  }

  #field(error: object, name: string): unknown {
    const room = this.#dataRoom > 0 ? MAX_FIELD_CHARS : SHORT_CHARS;
    try {
      const preview = new Preview(room, { entryChars: ENTRY_CHARS, maxStringChars: room });
      const copy = preview.copy((error as Fields)[name], ERROR_FIELD_DEPTH, name);
      this.#dataRoom -= room - preview.room;
      return copy;
    } catch {
      return "[Unprintable]";
    }
  }
}

function stackOf(thrown: unknown): string | undefined {
  try {
    const stack: unknown = isErrorLike(thrown) ? thrown.stack : undefined;
    // A stack ends with its frames.
    return typeof stack === "string" ? stack.slice(-MAX_MESSAGE_CHARS) : undefined;
  } catch {
    return undefined;
  }
}

export function describeThrown(thrown: unknown): Omit<GuestFailure, "code"> {
  return { ...new Describer().describe(thrown, MAX_MESSAGE_CHARS), stack: stackOf(thrown) };
}
