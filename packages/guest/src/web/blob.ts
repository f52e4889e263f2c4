import { decodeWebText, encodeText, isBufferSource, joinBytes, viewBytes } from "../isolate/bytes.ts";
import * as streams from "./streams.ts" with { lazy: "true" };
import { defineInterface, requireArguments, toChoice, toList, toOptions, toString, toText } from "./webidl.ts";

interface BlobOptions {
  type?: unknown;
  endings?: unknown;
  lastModified?: unknown;
}

/** A blob's bytes, without waiting and without a copy. */
export let bytesOf: (blob: Blob) => Uint8Array<ArrayBuffer>;

const toPart = (part: unknown): Uint8Array | string =>
  part instanceof Blob ? bytesOf(part) : isBufferSource(part) ? viewBytes(part) : toString(part);

/** A position in a blob is rounded to the nearest integer, and a half to the even one. */
function toPosition(value: unknown): number | undefined {
  if (value === undefined) return undefined;
  const number = Number(value);
  return Math.abs(number % 1) === 0.5 ? 2 * Math.round(number / 2) : Math.round(number);
}

export class Blob {
  readonly #bytes: Uint8Array<ArrayBuffer>;
  readonly #type: string;

  static {
    bytesOf = (blob) => blob.#bytes;
    defineInterface(this, { show: ["size", "type"], clone: (blob) => new Blob([blob], blob) });
  }

  constructor(parts: unknown = [], options: BlobOptions | undefined = undefined) {
    const list = toList("A blob's parts", parts, toPart);
    const { endings = "transparent" } = toOptions(options);
    const isNative = toChoice("endings", endings, ["transparent", "native"]) === "native";
    const { type = "" } = toOptions(options);
    const text = toString(type);
    this.#type = /^[ -~]*$/.test(text) ? text.toLowerCase() : "";
    const encode = (part: string): Uint8Array => encodeText(isNative ? part.replace(/\r\n?/g, "\n") : part);
    this.#bytes = joinBytes(list.map((part) => (typeof part === "string" ? encode(part) : part)));
  }

  get size(): number {
    return this.#bytes.length;
  }

  get type(): string {
    return this.#type;
  }

  slice(start?: number, end?: number, type?: string): Blob {
    return new Blob([this.#bytes.subarray(toPosition(start), toPosition(end))], { type });
  }

  async bytes(): Promise<Uint8Array> {
    return this.#bytes.slice();
  }

  async arrayBuffer(): Promise<ArrayBuffer> {
    return this.#bytes.slice().buffer;
  }

  async text(): Promise<string> {
    return decodeWebText(this.#bytes);
  }

  stream(): streams.ReadableStream<Uint8Array> {
    return streams.byteStream({ pull: async () => ({ bytes: this.#bytes, last: true }) });
  }
}

export class File extends Blob {
  readonly #name: string;
  readonly #lastModified: number;

  static {
    defineInterface(this, {
      show: ["size", "type", "name", "lastModified"],
      clone: (file) => new File([file], file.name, file),
    });
  }

  constructor(parts: unknown, name: unknown, options: BlobOptions | undefined = undefined) {
    requireArguments("File", arguments.length, 2);
    super(parts ?? null, options);
    this.#name = toText(name);
    const { lastModified = Date.now() } = toOptions(options);
    this.#lastModified = Math.trunc(Number(lastModified)) || 0;
  }

  get name(): string {
    return this.#name;
  }

  get lastModified(): number {
    return this.#lastModified;
  }
}
