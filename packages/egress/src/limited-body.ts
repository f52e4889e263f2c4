import { StringDecoder } from "node:string_decoder";
import { setImmediate } from "node:timers/promises";
import type { BodyChunk } from "@fnq/engine";
import type { Response } from "undici";
import type { EgressSettings } from "./egress.ts";

/** Pieces that are already there are joined up to this size, to save trips to the guest. */
const CHUNK_BYTES = 256 * 1024;
const SHORT_BYTES = 32 * 1024;

type Read = { done: boolean; value?: Uint8Array };

/** A response's body, pulled a chunk at a time and counted as it comes. */
export class LimitedBody {
  readonly #reader: { read(): Promise<Read>; cancel(): Promise<void> } | undefined;
  readonly #settings: EgressSettings;
  readonly #decoder = new StringDecoder();
  #pending: Promise<Read> | undefined;
  #bytes = 0;
  #chars = 0;

  constructor(response: Response, settings: EgressSettings) {
    this.#reader = response.body?.getReader();
    this.#settings = settings;
  }

  /** Waits for some of the body, or its end. */
  async read(): Promise<BodyChunk> {
    await this.#peek().catch(() => {});
    return this.readArrived();
  }

  /** What has arrived so far, which may be nothing. */
  async readArrived(): Promise<BodyChunk> {
    const { IVM_MAX_FETCH_RESPONSE_BYTES: maxBytes, IVM_MAX_FETCH_RESPONSE_CHARS: maxChars } = this.#settings;
    const pieces: Uint8Array[] = [];
    const nothingMore = setImmediate(undefined);
    const before = this.#bytes;
    let text = "";
    let last = false;
    while (!last && this.#bytes - before < CHUNK_BYTES) {
      const read = await Promise.race([this.#peek(), nothingMore]);
      if (!read) break;
      this.#pending = undefined;
      last = read.done;
      text += read.value ? this.#decoder.write(read.value) : this.#decoder.end();
      this.#bytes += read.value?.length ?? 0;
      if (read.value) pieces.push(read.value);
      if (this.#bytes > maxBytes) {
        this.cancel();
        throw new RangeError(`The response is larger than ${maxBytes} bytes (IVM_MAX_FETCH_RESPONSE_BYTES).`);
      }
    }
    this.#chars += text.length;
    const notAsText =
      this.#chars > maxChars
        ? `The response is longer than ${maxChars} characters (IVM_MAX_FETCH_RESPONSE_CHARS).`
        : undefined;
    const isShort = last && before === 0 && this.#bytes <= SHORT_BYTES;
    return { bytes: Buffer.concat(pieces), last, notAsText, text: isShort ? text : undefined };
  }

  async text(): Promise<string> {
    const pieces: Uint8Array[] = [];
    for (let chunk: BodyChunk | undefined; !chunk?.last;) {
      chunk = await this.read();
      if (chunk.notAsText) throw new RangeError(chunk.notAsText);
      pieces.push(chunk.bytes);
    }
    return new TextDecoder().decode(Buffer.concat(pieces));
  }

  cancel(): void {
    this.#reader?.cancel().catch(() => {});
  }

  #peek(): Promise<Read> {
    return (this.#pending ??= this.#reader?.read() ?? Promise.resolve({ done: true }));
  }
}
