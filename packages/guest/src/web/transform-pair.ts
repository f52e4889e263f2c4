import type { ReadableStream, WritableStream } from "./streams.ts";

export interface Ends {
  readable: ReadableStream;
  writable: WritableStream;
}

/** What `pipeThrough` takes: the base of the text and compression streams. */
export class TransformPair {
  readonly #ends: Ends;

  constructor(ends: Ends) {
    this.#ends = ends;
  }

  get readable(): ReadableStream {
    return this.#ends.readable;
  }

  get writable(): WritableStream {
    return this.#ends.writable;
  }
}
