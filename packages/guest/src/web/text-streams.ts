import { type BufferSource, encodeText, viewBytes } from "../isolate/bytes.ts";
import { TransformStream } from "./streams.ts";
import { type DecoderOptions, TextDecoder } from "./text.ts";
import { type Ends, TransformPair } from "./transform-pair.ts";
import { defineGetters, defineInterface, toString } from "./webidl.ts";

/** Neither stream gives an empty chunk. */
function converting<Input>(convert: (chunk: Input) => ArrayLike<unknown>, finish: () => ArrayLike<unknown>): Ends {
  const give = (output: ArrayLike<unknown>, controller: { enqueue(chunk: unknown): void }): void => {
    if (output.length > 0) controller.enqueue(output);
  };
  return new TransformStream<Input>({
    transform: (chunk, controller) => give(convert(chunk), controller),
    flush: (controller) => give(finish(), controller),
  });
}

export class TextEncoderStream extends TransformPair {
  static {
    defineInterface(this, { show: ["encoding"] });
  }

  constructor() {
    // The first half of a surrogate pair that ends a chunk waits for the next.
    let pending = "";
    const encode = (chunk: unknown): Uint8Array => {
      const text = pending + toString(chunk);
      pending = /[\ud800-\udbff]/.test(text.slice(-1)) ? text.slice(-1) : "";
      return encodeText(text.slice(0, text.length - pending.length));
    };
    super(converting(encode, () => encodeText(pending)));
  }

  get encoding(): string {
    return "utf-8";
  }
}

export class TextDecoderStream extends TransformPair {
  declare readonly encoding: string;
  readonly #decoder: TextDecoder;

  static {
    defineGetters(this.prototype, ["encoding", "fatal", "ignoreBOM"], (stream, name) => stream.#decoder[name]);
    defineInterface(this, { show: ["encoding"] });
  }

  constructor(label?: string, options?: DecoderOptions) {
    const decoder = new TextDecoder(label, options);
    const decode = (chunk: BufferSource): string => decoder.decode(viewBytes(chunk), { stream: true });
    super(converting(decode, () => decoder.decode()));
    this.#decoder = decoder;
  }
}
