// zlib's stream classes, on the codecs of CompressionStream.
import type { Transform, TransformCallback } from "node:stream";
import type { ZlibOptions } from "node:zlib";
import { brotliCodec, type Codec, zlibCodec } from "../web/codecs.ts";
import { Buffer } from "./buffer.ts";
import { stream } from "./stream.ts";

const CODECS = {
  Gzip: ({ windowBits = 15, ...rest }) => zlibCodec(windowBits + 16, true, rest),
  Gunzip: () => zlibCodec(31, false),
  Deflate: ({ windowBits = 15, ...rest }) => zlibCodec(windowBits, true, rest),
  Inflate: () => zlibCodec(15, false),
  DeflateRaw: ({ windowBits = 15, ...rest }) => zlibCodec(-windowBits, true, rest),
  InflateRaw: () => zlibCodec(-15, false),
  Unzip: () => zlibCodec(47, false),
  BrotliCompress: () => brotliCodec(true),
  BrotliDecompress: () => brotliCodec(false),
} satisfies Record<string, (options: ZlibOptions) => Codec>;

function streamClass(makeCodec: (options: ZlibOptions) => Codec): new (options?: ZlibOptions) => Transform {
  return class extends stream.Transform {
    bytesWritten = 0;
    readonly #codec: Codec;

    constructor(options?: ZlibOptions) {
      super();
      if (options?.dictionary)
        throw new TypeError("A zlib stream takes no dictionary here. The one-call functions do.");
      this.#codec = makeCodec(options ?? {});
    }

    override _transform(chunk: Uint8Array, _encoding: string, done: TransformCallback): void {
      this.bytesWritten += chunk.length;
      this.#convert(chunk, false, done);
    }

    override _flush(done: TransformCallback): void {
      this.#convert(new Uint8Array(), true, done);
    }

    close(done?: () => void): void {
      if (done) stream.finished(this, () => done());
      this.destroy();
    }

    #convert(input: Uint8Array, last: boolean, done: TransformCallback): void {
      try {
        for (const part of this.#codec(input, last)) this.push(Buffer.from(part.buffer, part.byteOffset, part.length));
      } catch (error) {
        return done(error as Error);
      }
      done();
    }
  };
}

export const classes = Object.fromEntries(Object.entries(CODECS).map(([name, make]) => [name, streamClass(make)]));
