import type { BodyChunk } from "@fnq/engine";
import { encodeText, viewBytes } from "../isolate/bytes.ts";

export interface ChunkSource {
  pull(): Promise<BodyChunk>;
  cancel?(): void;
}

/**
 * A body as a list that fills as it is read. Clones share the list, and each keeps its own place in it. It stands in
 * for a ReadableStream, so that `fetch` followed by `json()` need not load the streams library.
 */
export class Chunks {
  readonly #source: ChunkSource;
  readonly #readers: { count: number };
  #link: Promise<[BodyChunk, Chunks]> | undefined;

  static from(source: AsyncIterable<Uint8Array | string>): Chunks {
    const iterator = source[Symbol.asyncIterator]();
    const pull = async (): Promise<BodyChunk> => {
      const { done, value = "" } = await iterator.next();
      // A copy, since the source may fill the same buffer again.
      return { bytes: typeof value === "string" ? encodeText(value) : viewBytes(value).slice(), last: Boolean(done) };
    };
    return new Chunks({ pull, cancel: () => void iterator.return?.() });
  }

  constructor(source: ChunkSource, readers = { count: 1 }) {
    this.#source = source;
    this.#readers = readers;
  }

  next(): Promise<[BodyChunk, Chunks]> {
    return (this.#link ??= this.#source.pull().then((chunk) => [chunk, new Chunks(this.#source, this.#readers)]));
  }

  share(): this {
    this.#readers.count++;
    return this;
  }

  /** The source is cancelled when its last reader leaves. */
  leave(): void {
    if (--this.#readers.count === 0) this.#source.cancel?.();
  }
}
