import { isUtf8 } from "node:buffer";
import { hasChildren, parseExactly } from "@fnq/client/exact-json";
import { displayName, readInput } from "../function/request.ts";
import { UsageError } from "../usage.ts";
import type { Item, ItemLine } from "./plan.ts";

const LINE_FEED = 10;
/** It drops a byte order mark from each line, so files that each had one can be joined. */
const decoder = new TextDecoder();

const isObject = (value: unknown): value is Record<string, unknown> => hasChildren(value) && !Array.isArray(value);

function* linesOf(file: Buffer): Generator<ItemLine> {
  for (let start = 0, number = 1; start < file.length; number++) {
    const found = file.indexOf(LINE_FEED, start);
    const end = found === -1 ? file.length : found;
    yield { number, bytes: file.subarray(start, end) };
    start = end + 1;
  }
}

/** A JSON Lines file of a batch's items. Each line is an item's `params`, or with `hasWholeItems` the item itself. */
export class ItemsFile {
  readonly #path: string;
  readonly #hasWholeItems: boolean;

  constructor(path: string, hasWholeItems: boolean) {
    this.#path = path;
    this.#hasWholeItems = hasWholeItems;
  }

  read(): Promise<ItemLine[]> {
    return readInput(this.#path, displayName(this.#path), (file) => this.validLines(file));
  }

  /** The lines that are not blank. All are checked now, so that a bad one is found before any has run. */
  validLines(file: Buffer): ItemLine[] {
    const lines: ItemLine[] = [];
    for (const line of linesOf(file)) {
      if (!isUtf8(line.bytes)) throw this.#badLine(line, "is not UTF-8 text. Save the file as UTF-8");
      const text = decoder.decode(line.bytes);
      if (text.trim() === "") continue;
      this.#parse(line, text, JSON.parse);
      lines.push(line);
    }
    return lines;
  }

  itemOf(line: ItemLine): Item {
    return this.#parse(line, decoder.decode(line.bytes), parseExactly);
  }

  nameOf({ number }: ItemLine): string {
    return `${displayName(this.#path)}:${number}`;
  }

  #parse(line: ItemLine, text: string, parse: (text: string) => unknown): Item {
    let value: unknown;
    try {
      value = parse(text);
    } catch (error) {
      // V8 counts lines within the text that it was given.
      const reason = (error as Error).message.replace(/at position \d+ \(line \d+ (column \d+)\)/, "at $1");
      throw this.#badLine(line, `is not valid JSON: ${reason}. Give one object on each line`);
    }
    if (!isObject(value)) throw this.#badLine(line, 'must be a JSON object, like {"a": 1}');
    if (!this.#hasWholeItems) return { params: value };
    if (Object.entries(value).every(([key, field]) => ["params", "blocks"].includes(key) && isObject(field)))
      return value;
    throw this.#badLine(line, "may have only params and blocks, each an object, because of --whole-items");
  }

  #badLine(line: ItemLine, problem: string): UsageError {
    return new UsageError(`${this.nameOf(line)}: The line ${problem}.`);
  }
}
