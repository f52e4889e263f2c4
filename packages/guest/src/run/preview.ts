// A log line or an error's fields must never fail the run, and only so much of them is kept. So unlike a result,
// the value is first copied into plain data. The copy stops when its room is used up, which makes a huge array as cheap
// as the part that is shown, and it has a short note wherever something is left out.
import { hiddenContent } from "./hidden-content.ts";
import {
  errorFieldNames,
  type Fields,
  isBoxed,
  isError,
  isObject,
  isPlain,
  jsonForm,
  pairsAsFields,
  tagOf,
} from "./json.ts";
import { arrayFrom, create, inspectSymbol, isArray, isView, keys, Map, Set, String, stringify } from "./primordials.ts";

/** As in Node. A file's bytes would otherwise fill the whole of `stdout`. */
const SHOWN_BYTES = 100;
/** An HTTP client's error leads to its socket, and from there to most of the process. */
export const ERROR_FIELD_DEPTH = 6;

/** The members that show the content of one of the platform's objects. Reading them changes nothing. */
export function shownMembers(tag: string): string[] | undefined {
  switch (tag) {
    case "Response":
      return ["status", "statusText", "url", "headers", "bodyUsed"];
    case "Request":
      return ["method", "url", "headers", "bodyUsed"];
    case "Blob":
      return ["size", "type"];
    case "File":
      return ["name", "size", "type"];
    case "ArrayBuffer":
    case "DataView":
      return ["byteLength"];
    case "AbortController":
      return ["signal"];
    case "AbortSignal":
      return ["aborted", "reason"];
    case "Event":
    case "CustomEvent":
      return ["type", "detail"];
    case "CryptoKey":
    case "KeyObject":
      return ["type", "algorithm", "extractable", "usages"];
    case "ReadableStream":
    case "WritableStream":
      return ["locked"];
    case "TextDecoder":
    case "TextEncoder":
      return ["encoding"];
    case "URLPattern":
      return ["protocol", "hostname", "port", "pathname", "search", "hash"];
    default:
      return undefined;
  }
}

export const errorHeading = ({ name, message }: Error): string => (message ? `${name}: ${message}` : String(name));

export class Preview {
  /** Characters left. */
  room: number;
  readonly #entryChars: number;
  readonly #maxStringChars: number;
  readonly #above = new Set<object>();

  /**
   * Each item or field counts as `entryChars` beside its strings. By default that is the least that JSON can take, so
   * nothing that would have fitted is left out. A string above `maxStringChars` is replaced whole and never cut, as
   * half of a secret could no longer be masked.
   */
  constructor(room: number, { entryChars = 2, maxStringChars = Infinity } = {}) {
    this.#entryChars = entryChars;
    this.room = room;
    this.#maxStringChars = maxStringChars;
  }

  /** Plain data for `given`, at most `depth` levels deep. It is `undefined` for what JSON leaves out. */
  copy(given: unknown, depth = Infinity, key = ""): unknown {
    const value = applyToJson(given, key);
    if (typeof value === "string" || typeof value === "bigint") return this.#text(String(value));
    if (typeof value === "function" || typeof value === "symbol") return undefined;
    if (!isObject(value)) return value;
    if (this.#above.has(value)) return "[Circular]";
    if (depth <= 0) return isArray(value) ? "[Array]" : "[Object]";
    this.#above.add(value);
    const copy = isPlain(value) ? this.#container(value, depth) : this.#instance(value, depth);
    this.#above.delete(value);
    return copy;
  }

  #text(text: string): string {
    const kept = text.length > this.#maxStringChars ? `[a string of ${text.length} characters]` : text;
    this.room -= kept.length;
    return kept;
  }

  #container(value: object, depth: number): unknown {
    return isArray(value) ? this.#items(value, depth) : this.#fields(value, keys(value), depth);
  }

  #items(items: ArrayLike<unknown>, depth: number, most = Infinity): unknown[] {
    const copy: unknown[] = [];
    for (let index = 0; index < items.length; index++) {
      if (this.room < 0 || index === most) return [...copy, `… ${items.length - index} more`];
      this.room -= this.#entryChars;
      copy[index] = this.copy(items[index], depth - 1, String(index)) ?? null;
    }
    return copy;
  }

  #fields(value: object, names: string[], depth: number): Fields {
    const copy = create(null) as Fields;
    for (const [index, name] of names.entries()) {
      if (this.room < 0) return Object.assign(copy, { "…": `${names.length - index} more` });
      const entry = this.copy((value as Fields)[name], depth - 1, name);
      if (entry === undefined) continue;
      this.room -= this.#entryChars;
      copy[this.#text(name)] = entry;
    }
    return copy;
  }

  #instance(value: object, depth: number): unknown {
    if (isError(value)) return this.#error(value, depth);
    if (value instanceof Map) return this.#container(this.#mapForm(value), depth);
    const tag = tagOf(value);
    const members = shownMembers(tag);
    if (members) return this.#fields(value, members, depth);
    if (isView(value)) {
      const data = this.#items(value as Uint8Array, depth, SHOWN_BYTES);
      return "toJSON" in value ? { type: "Buffer", data } : data;
    }
    if (isBoxed(tag)) return this.copy(value.valueOf());
    const form = tag === "FormData" ? pairsAsFields(value) : jsonForm(value, tag);
    if (form !== undefined) return this.copy(form, depth);

    const hidden = hiddenContent(value, tag);
    if (!hidden) return this.#container(value, depth);
    const inspect = (value as Record<symbol, unknown>)[inspectSymbol];
    if (typeof inspect !== "function") return this.#text(`[${hidden.kind}]`);
    const options = { depth: 2, stylize: (text: string) => text };
    const shown: unknown = inspect.call(value, 2, options, (part: unknown) => stringify(this.copy(part, depth - 1)));
    return shown === value ? this.#text(`[${hidden.kind}]`) : this.copy(shown, depth - 1);
  }

  /** Its heading alone, unless it has fields or a cause. */
  #error(error: Error, depth: number): unknown {
    const names = errorFieldNames(error);
    const { cause } = error;
    if (names.length === 0 && cause === undefined) return this.#text(errorHeading(error));
    const copy = this.#fields(
      error,
      ["name", "message", ...names],
      depth > ERROR_FIELD_DEPTH ? ERROR_FIELD_DEPTH : depth,
    );
    if (cause !== undefined) copy.cause = this.copy(cause, depth - 1, "cause");
    return copy;
  }

  /** An object, or pairs if two keys would have one name. */
  #mapForm(map: Map<unknown, unknown>): object {
    const fields = create(null) as Fields;
    for (const [key, entry] of map) {
      const name = isObject(key) ? String(stringify(this.copy(key, ERROR_FIELD_DEPTH))) : String(key);
      if (name in fields) return arrayFrom(map);
      fields[name] = entry;
    }
    return fields;
  }
}

/** An error is shown as an error whatever its `toJSON` says, and a Buffer's would copy every byte. */
function applyToJson(value: unknown, key: string): unknown {
  if (!isObject(value) && typeof value !== "bigint") return value;
  const { toJSON } = value as Fields;
  return typeof toJSON === "function" && !isView(value) && !isError(value) ? toJSON.call(value, key) : value;
}
