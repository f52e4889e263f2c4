// What passes between a worker and a session's router. Frames from the router are lines of UTF-8, as E2B carries
// only text in that direction. A frame to the router that ends in BYTES is followed by that many.
//
// About a run, whose number is ID:
//   to the router     run ID TIMEOUT_MS MEMORY_MB CPU_MS BYTES      stop ID
//   from the router   ready
//                     started ID         the run is not a short one
//                     bytecode ID BASE64     what Python has compiled, or nothing if that should not be kept
//                     log ID JSON
//                     memory ID MB       what it takes now; with the ID 0, what the session takes besides its runs
//                     spent ID RUN_MS CPU_MS
//                     result ID JSON     error ID JSON     warning ID JSON     as the guest wrote them
//                     done ID            lingering ID      the verdict is whole; `ended` follows the second
//                     ended ID CAUSE [DETAIL]
//
// The router sends `ping 0` to learn when the worker has acted on all before it, and gets `pong 0`.
//
// About a connection, whose number is C:
//   from the router   open C ID [HOST PORT]      with no host, it is for the HTTP proxy
//                     data C BASE64
//   to the router     connected C        refused C BYTES        data C BYTES
//   either way        ack C COUNT        that many bytes were passed on
//                     end C              no more data will follow
//                     close C

export interface Frame {
  verb: string;
  id: number;
  body: string;
}

/** Writes to a server's stdin, in order. */
export type Send = (data: string | Uint8Array) => void;

const HEAD = /^(\w+)(?: (\d+) ?)?/;

export function frameWithText(head: string, text: string): string {
  return `${head} ${Buffer.byteLength(text)}\n${text}`;
}

export class LineFrameReader {
  readonly #maxChars: number;
  #partial = "";

  constructor(maxChars: number) {
    this.#maxChars = maxChars;
  }

  /** The frames that this text completes. Throws if one is longer than any can be. */
  read(text: string): Frame[] {
    const lines = text.split("\n");
    lines[0] = this.#partial + lines[0];
    this.#partial = lines.pop() ?? "";
    if (this.#partial.length > this.#maxChars) throw new RangeError("The session sent a frame that is too long.");
    return lines.map((line) => {
      const [head = "", verb = "", id] = HEAD.exec(line) ?? [];
      return { verb, id: Number(id), body: line.slice(head.length) };
    });
  }
}
