import { type BufferSource, viewBytes } from "../isolate/bytes.ts";
import { brotliCodec, zlibCodec } from "./codecs.ts";
import * as streams from "./streams.ts";
import { type Ends, TransformPair } from "./transform-pair.ts";
import { defineInterface, toChoice } from "./webidl.ts";

/** The number by which zlib knows each format. */
const WINDOW_BITS = { deflate: 15, "deflate-raw": -15, gzip: 31 };
const FORMATS = ["deflate", "deflate-raw", "gzip", "brotli"] as const;
/** Output that nobody has read yet. Past this, writing waits. */
const QUEUE_BYTES = 1024 * 1024;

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
