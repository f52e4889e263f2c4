// Streams keep state between chunks, which on the host would be memory that the isolate's limit does not count. So zlib
// runs here, as the `pako` package. Brotli has no such port; it is gathered here and converted by the host in one call.
import * as pako from "pako";
import { type BufferSource, joinBytes, viewBytes } from "../isolate/bytes.ts";
import { blockOnHost } from "../isolate/host.ts";
import * as streams from "./streams.ts";
import { type Ends, TransformPair } from "./transform-pair.ts";
import { defineInterface, toChoice } from "./webidl.ts";

/** Gives the output for one chunk of input, a part at a time. */
type Codec = (input: Uint8Array, last: boolean) => Iterable<Uint8Array>;

/** The number by which zlib knows each format. */
const WINDOW_BITS = { deflate: 15, "deflate-raw": -15, gzip: 31 };
const FORMATS = ["deflate", "deflate-raw", "gzip", "brotli"] as const;
const PART_BYTES = 64 * 1024;
/** Output that nobody has read yet. Past this, writing waits. */
const QUEUE_BYTES = 1024 * 1024;

function zlibCodec(windowBits: number, compress: boolean): Codec {
  const state = new pako.ZStream();
  if (compress) pako.zlibDeflateInit2(state, 6, 8, windowBits, 8, pako.Z_DEFAULT_STRATEGY);
  else pako.zlibInflateInit2(state, windowBits);
  const step = compress ? pako.zlibDeflate : pako.zlibInflate;
  const output = new Uint8Array(PART_BYTES);
  let ended = false;

  return function* (input, last) {
    Object.assign(state, { input, next_in: 0, avail_in: input.length });
    for (let more = !ended || input.length > 0; more; more = state.avail_in > 0 || (!ended && state.avail_out === 0)) {
      if (ended) {
        // Only gzip files may be joined end to end.
        if (windowBits !== WINDOW_BITS.gzip) throw new TypeError("There are more bytes after the compressed data.");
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

function brotliCodec(compress: boolean): Codec {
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

/**
 * A TransformStream would have to queue all the output of a chunk at once, and a small chunk can expand a thousand
 * times. This pair stops in the middle of a chunk until its reader has caught up.
 */
function coding(given: unknown, compress: boolean): Ends {
  const format = toChoice("The format", given, FORMATS);
  const codec = format === "brotli" ? brotliCodec(compress) : zlibCodec(WINDOW_BITS[format], compress);
  let output: streams.ReadableStreamDefaultController<Uint8Array>;
  let input: streams.WritableStreamDefaultController;
  let room: PromiseWithResolvers<void> | undefined;

  const convert = async (chunk: unknown, last: boolean): Promise<void> => {
    try {
      for (const part of codec(viewBytes(chunk as BufferSource).slice(), last)) {
        output.enqueue(part);
        if ((output.desiredSize ?? 0) <= 0) await (room = Promise.withResolvers()).promise;
      }
      if (last) output.close();
    } catch (error) {
      output.error(error);
      throw error;
    }
  };

  const readable = new streams.ReadableStream<Uint8Array>(
    {
      start: (controller) => void (output = controller),
      pull: () => room?.resolve(),
      cancel(reason) {
        input.error(reason);
        room?.reject(reason);
      },
    },
    { highWaterMark: QUEUE_BYTES, size: (part) => part.length },
  );
  const writable = new streams.WritableStream({
    start: (controller) => void (input = controller),
    write: (chunk) => convert(chunk, false),
    close: () => convert(new Uint8Array(), true),
    abort: (reason) => output.error(reason),
  });
  return { readable, writable };
}

export class CompressionStream extends TransformPair {
  static {
    defineInterface(this);
  }

  constructor(format: unknown) {
    super(coding(format, true));
  }
}

export class DecompressionStream extends TransformPair {
  static {
    defineInterface(this);
  }

  constructor(format: unknown) {
    super(coding(format, false));
  }
}
