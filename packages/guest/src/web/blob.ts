import { decodeWebText, encodeText, isBufferSource, joinBytes, viewBytes } from "../isolate/bytes.ts";
import * as streams from "./streams.ts" with { lazy: "true" };

/** A blob's bytes, without waiting and without a copy. */
export let bytesOf: (blob: Blob) => Uint8Array<ArrayBuffer>;

export class Blob {
  readonly #bytes: Uint8Array<ArrayBuffer>;
  readonly #type: string;

  static {
    bytesOf = (blob) => blob.#bytes;
  }

  constructor(parts: Iterable<unknown> = [], options?: { type?: string }) {
    const toBytes = (part: unknown): Uint8Array =>
      part instanceof Blob ? part.#bytes : isBufferSource(part) ? viewBytes(part) : encodeText(String(part));
    this.#bytes = joinBytes(Array.from(parts, toBytes));
    const type = String(options?.type ?? "");
    this.#type = /^[ -~]*$/.test(type) ? type.toLowerCase() : "";
  }

  get size(): number {
    return this.#bytes.length;
  }

  get type(): string {
    return this.#type;
  }

  slice(start?: number, end?: number, type?: string): Blob {
    return new Blob([this.#bytes.subarray(start, end)], { type });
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
    return streams.ReadableStream.from([this.#bytes.slice()]);
  }

  get [Symbol.toStringTag](): string {
    return this instanceof File ? "File" : "Blob";
  }
}

export class File extends Blob {
  readonly name: string;
  readonly lastModified: number;

  constructor(parts: Iterable<unknown>, name: unknown, options?: { type?: string; lastModified?: number }) {
    super(parts, options);
    this.name = String(name);
    this.lastModified = options?.lastModified ?? Date.now();
  }
}
