// The `readable-stream` package, which is Node's own code without its adapters to web streams. They are added here.
import type { Readable, ReadableOptions, Writable, WritableOptions } from "node:stream";
import ported from "readable-stream";
import * as web from "../web/streams.ts" with { lazy: "true" };

// The package exports Readable, where Node exports its base class.
const stream = ported.Stream;

function readableFromWeb(source: web.ReadableStream, options?: ReadableOptions): Readable {
  const reader = source.getReader();
  return new stream.Readable({
    ...options,
    read() {
      reader.read().then(
        ({ done, value }) => this.push(done ? null : value),
        (error: Error) => this.destroy(error),
      );
    },
    destroy(error, done) {
      const report = (): void => done(error);
      reader.cancel(error).then(report, report);
    },
  });
}

function writableFromWeb(sink: web.WritableStream, options?: WritableOptions): Writable {
  const writer = sink.getWriter();
  return new stream.Writable({
    ...options,
    write: (chunk, _encoding, done) => void writer.write(chunk).then(() => done(), done),
    final: (done) => void writer.close().then(() => done(), done),
    destroy(error, done) {
      const report = (): void => done(error);
      writer.abort(error).then(report, report);
    },
  });
}

const readableToWeb = (source: Readable): web.ReadableStream => web.ReadableStream.from(source);

function writableToWeb(sink: Writable): web.WritableStream {
  return new web.WritableStream({
    start: (controller) => void sink.on("error", (error) => controller.error(error)),
    write: (chunk) =>
      new Promise((resolve, reject) => sink.write(chunk, (error) => (error ? reject(error) : resolve()))),
    close: () => stream.promises.finished(sink.end(), { readable: false }),
    abort: (reason) => void sink.destroy(reason as Error),
  });
}

Object.assign(stream.Readable, { fromWeb: readableFromWeb, toWeb: readableToWeb });
Object.assign(stream.Writable, { fromWeb: writableFromWeb, toWeb: writableToWeb });
Object.assign(stream.Duplex, {
  fromWeb: (pair: { readable: web.ReadableStream; writable: web.WritableStream }, options?: object) =>
    stream.Duplex.from({
      readable: readableFromWeb(pair.readable, options),
      writable: writableFromWeb(pair.writable, options),
    }),
  toWeb: (duplex: Readable & Writable) => ({ readable: readableToWeb(duplex), writable: writableToWeb(duplex) }),
});

export { stream };
