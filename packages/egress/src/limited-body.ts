import { StringDecoder } from "node:string_decoder";
import { setImmediate } from "node:timers/promises";
import type { BodyChunk } from "@fnq/engine";
import type { Response } from "undici";
import type { Release } from "./budgets.ts";
import type { EgressSettings } from "./egress.ts";

/** Pieces that are already there are joined up to this size, to save trips to the guest. */
const CHUNK_BYTES = 256 * 1024;
const SHORT_BYTES = 32 * 1024;

type Read = { done: boolean; value?: Uint8Array };

/** A response's body, pulled a chunk at a time and counted as it comes. */
export class LimitedBody {
  #reader: { read(): Promise<Read>; cancel(): Promise<void> } | undefined;
  readonly #settings: EgressSettings;
  readonly #decoder = new StringDecoder();
  readonly #release: Release;
  #pending: Promise<Read> | undefined;
  #bytes = 0;
  #chars = 0;

  /** `release` is called when the body is cancelled, or has failed. */
  constructor(response: Response, settings: EgressSettings, release: Release) {
    this.#release = release;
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
    let last = false;
    while (!last && this.#bytes - before < CHUNK_BYTES) {
      const read = await Promise.race([this.#peek(), nothingMore]);
      if (!read) break;
      this.#pending = undefined;
      last = read.done;
      this.#chars += (read.value ? this.#decoder.write(read.value) : this.#decoder.end()).length;
      this.#bytes += read.value?.length ?? 0;
      if (read.value) pieces.push(read.value);
      if (this.#bytes > maxBytes) {
        const error = new RangeError(`The response is larger than ${maxBytes} bytes (IVM_MAX_FETCH_RESPONSE_BYTES).`);
        // Every later read fails in the same way.
        return (this.#pending = this.#fail(error));
      }
    }
    const notAsText =
      this.#chars > maxChars
        ? `The response is longer than ${maxChars} characters (IVM_MAX_FETCH_RESPONSE_CHARS).`
        : undefined;
    const isShort = last && before === 0 && this.#bytes <= SHORT_BYTES;
    const bytes = Buffer.concat(pieces);
    return { bytes, last, notAsText, text: isShort ? bytes.toString() : undefined };
  }

  cancel(): void {
    this.#reader?.cancel().catch(() => {});
    // Its buffers would otherwise stay, uncounted.
    this.#reader = undefined;
    this.#release();
  }

  #peek(): Promise<Read> {
    this.#pending ??= this.#reader?.read().catch((error: unknown) => this.#fail(error));
    return this.#pending ?? Promise.resolve({ done: true });
  }

  #fail(error: unknown): Promise<never> {
    this.cancel();
    return Promise.reject(error);
  }
}
