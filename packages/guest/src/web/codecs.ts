// Streams keep state between chunks, which on the host would be memory that the isolate's limit does not count. So zlib
// runs here, as the `pako` package. Brotli has no such port; it is gathered here and converted by the host in one call.
import * as pako from "pako";
import { joinBytes } from "../isolate/bytes.ts";
import { blockOnHost } from "../isolate/host.ts";

/** Gives the output for one chunk of input, a part at a time. */
export type Codec = (input: Uint8Array, last: boolean) => Iterable<Uint8Array>;

const PART_BYTES = 64 * 1024;
/** From here on, zlib reads `windowBits` as asking for gzip. */
const GZIP_BITS = 16;

interface Tuning {
  level?: number;
  memLevel?: number;
  strategy?: number;
}

export function zlibCodec(windowBits: number, compress: boolean, tuning: Tuning = {}): Codec {
  const { level = 6, memLevel = 8, strategy = pako.Z_DEFAULT_STRATEGY } = tuning;
  const state = new pako.ZStream();
  const began = compress
    ? pako.zlibDeflateInit2(state, level, 8, windowBits, memLevel, strategy as pako.Z_Strategy)
    : pako.zlibInflateInit2(state, windowBits);
  if (began !== pako.Z_OK) throw new RangeError("level, windowBits, memLevel or strategy is out of range.");
  const step = compress ? pako.zlibDeflate : pako.zlibInflate;
  const output = new Uint8Array(PART_BYTES);
  let ended = false;

  return function* (input, last) {
    Object.assign(state, { input, next_in: 0, avail_in: input.length });
    for (let more = !ended || input.length > 0; more; more = state.avail_in > 0 || (!ended && state.avail_out === 0)) {
      if (ended) {
        // Only gzip files may be joined end to end.
        if (windowBits < GZIP_BITS) throw new TypeError("There are more bytes after the compressed data.");
        pako.zlibInflateReset(state);
      }
      Object.assign(state, { output, next_out: 0, avail_out: PART_BYTES });
      const status = step(state, last && compress ? pako.Z_FINISH : pako.Z_NO_FLUSH);
      ended = status === pako.Z_STREAM_END;
      if (!ended && status !== pako.Z_OK && status !== pako.Z_BUF_ERROR) {
        throw new TypeError(`The compressed data is not valid: ${state.msg || "it needs a dictionary"}.`);
      }
      if (state.next_out > 0) yield output.slice(0, state.next_out);
    }
    if (last && !ended) throw new TypeError("The compressed data ends too soon.");
  };
}

export function brotliCodec(compress: boolean): Codec {
  const parts: Uint8Array[] = [];
  return function* (input, last) {
    parts.push(input);
    if (!last) return;
    let output: Uint8Array;
    try {
      output = blockOnHost(compress ? "zlib.brotliCompress" : "zlib.brotliDecompress", joinBytes(parts.splice(0)));
    } catch (error) {
      throw error instanceof RangeError
        ? error
        : new TypeError(`The compressed data is not valid: ${(error as Error).message}.`);
    }
    if (output.length > 0) yield output;
  };
}
