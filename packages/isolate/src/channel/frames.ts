// A worker and a runner share a socket, and each frame on it starts with its length. Node's own IPC will not do: it
// buffers a message of any size, and bytes that it cannot decode are an uncaught exception in the receiver.

export const LENGTH_BYTES = 4;

export function lengthPrefix(length: number): Buffer {
  const prefix = Buffer.allocUnsafe(LENGTH_BYTES);
  prefix.writeUInt32LE(length);
  return prefix;
}

/** Cuts a stream into its frames. */
export class FrameReader {
  readonly #maxBytes: number;
  readonly #receive: (frame: Buffer) => void;
  readonly #prefix = Buffer.alloc(LENGTH_BYTES);
  /** What is being filled: the prefix, or a frame that spans chunks. */
  #target: Buffer = this.#prefix;
  #filled = 0;

  constructor(maxBytes: number, receive: (frame: Buffer) => void) {
    this.#maxBytes = maxBytes;
    this.#receive = receive;
  }

  /** Keeps no part of the chunk. Throws at a length over the limit, after which the stream cannot be followed. */
  push(chunk: Buffer): void {
    for (let at = 0; at < chunk.length;) {
      const copied = chunk.copy(this.#target, this.#filled, at);
      at += copied;
      this.#filled += copied;
      if (this.#filled < this.#target.length) return;

      const full = this.#target;
      this.#target = this.#prefix;
      this.#filled = 0;
      if (full !== this.#prefix) {
        this.#receive(full);
        continue;
      }
      const length = full.readUInt32LE();
      if (length > this.#maxBytes) throw new RangeError(`A frame of ${length} bytes is too long.`);
      if (at + length <= chunk.length) this.#receive(Buffer.from(chunk.subarray(at, (at += length))));
      else this.#target = Buffer.allocUnsafeSlow(length);
    }
  }
}
