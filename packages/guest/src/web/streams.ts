import { ReadableStream } from "web-streams-polyfill";
import type { ChunkSource } from "./chunks.ts";

export * from "web-streams-polyfill";

/** Whether a stream has been read from or cancelled. The standard keeps this internal, so it is the package's own field. */
export const isDisturbed = (stream: ReadableStream): boolean => Reflect.get(stream, "_disturbed") === true;

/** The stream of a blob or a body. It asks its source for nothing until it is read. */
export function byteStream(source: ChunkSource): ReadableStream<Uint8Array> {
  let cancelled = false;
  return new ReadableStream({
    type: "bytes",
    async pull(controller) {
      let { bytes, last } = await source.pull();
      while (bytes.length === 0 && !last && !cancelled) ({ bytes, last } = await source.pull());
      if (cancelled) return;
      // A copy, since a byte stream takes over the buffer that it is given.
      if (bytes.length > 0) controller.enqueue(new Uint8Array(bytes));
      if (!last) return;
      controller.close();
      controller.byobRequest?.respond(0);
    },
    cancel() {
      cancelled = true;
      source.cancel?.();
    },
  });
}
