// What passes between a worker and a session's router. Frames from the router are lines of UTF-8, as E2B carries
// only text in that direction.
//
//   to the router     run ID TIMEOUT_MS BYTES, then the payload     stop ID
//   from the router   ready
//                     started ID         the run is not a short one
//                     log ID JSON
//                     spent ID RUN_MS CPU_MS
//                     result ID JSON     error ID JSON          as the guest wrote them
//                     done ID            lingering ID           the verdict is whole; `ended` follows the second
//                     ended ID CAUSE [DETAIL]

export interface Frame {
  verb: string;
  id: number;
  body: string;
}

const HEAD = /^(\w+)(?: (\d+) ?)?/;

/** `parts` are JSON texts, which can hold no NUL. */
export function runFrame(id: number, timeoutMs: number, parts: string[]): string {
  const payload = parts.join("\0");
  return `run ${id} ${timeoutMs} ${Buffer.byteLength(payload)}\n${payload}`;
}

export function stopFrame(id: number): string {
  return `stop ${id}\n`;
}

export class FrameReader {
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
