// How `tools` and `apis` in a sandbox reach the worker. `calls.py` has the same constants for Python's guest.
//
// A guest connects to its HTTP proxy's port, which every cell has and which leads to the worker. It starts with a byte
// that no HTTP request does. So these calls use the flow control of any other connection, and the router knows nothing
// of them. Then frames go both ways: a prefix, a head of JSON, and a body of bytes. A reply has its request's id.
//
//   head of a request             its body            head of the reply        its body
//   {tool}                        the input, as JSON  {}                       the result, as JSON
//   {api, path, query, type?, …}  what is to be sent  {id, status, last, …}    the start of the API's reply
//   {read}                                            {last, notAsText?}       more of it
//   {ping}                                            {}
//
// Any reply's head may be {error} instead.

export const CALLS_PORT = 3128;
export const CALLS_MARK = 0;
export const PREFIX_BYTES = 12;

export interface Prefix {
  id: number;
  headBytes: number;
  bodyBytes: number;
}

export function readPrefix(bytes: Buffer): Prefix {
  return { id: bytes.readUInt32LE(0), headBytes: bytes.readUInt32LE(4), bodyBytes: bytes.readUInt32LE(8) };
}

export function callFrame(id: number, head: object, body: string | Uint8Array = ""): Buffer {
  const json = Buffer.from(JSON.stringify(head));
  const bytes = typeof body === "string" ? Buffer.from(body) : body;
  const prefix = Buffer.alloc(PREFIX_BYTES);
  [id, json.length, bytes.length].forEach((number, at) => prefix.writeUInt32LE(number, 4 * at));
  return Buffer.concat([prefix, json, bytes]);
}

/** Takes exact numbers of bytes from a stream. Its methods reject when the stream ends first. */
export class ByteReader {
  readonly #chunks: AsyncIterator<Buffer>;
  #rest: Buffer = Buffer.alloc(0);

  constructor(stream: AsyncIterable<Buffer>) {
    this.#chunks = stream[Symbol.asyncIterator]();
  }

  async take(length: number): Promise<Buffer> {
    const bytes = Buffer.alloc(length);
    await this.#advance(length, bytes);
    return bytes;
  }

  skip(length: number): Promise<void> {
    return this.#advance(length);
  }

  async #advance(length: number, into?: Buffer): Promise<void> {
    for (let at = 0; at < length;) {
      if (this.#rest.length === 0) {
        const next = await this.#chunks.next();
        if (next.done) throw new Error("The connection was closed.");
        this.#rest = next.value;
      }
      const count = Math.min(length - at, this.#rest.length);
      into?.set(this.#rest.subarray(0, count), at);
      this.#rest = this.#rest.subarray(count);
      at += count;
    }
  }
}
