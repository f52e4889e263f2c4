import { type BufferSource, decodeWebText, encodeText, viewBytes } from "../isolate/bytes.ts";
import { callHost } from "../isolate/host.ts";
import { quickFunctions, remoteClass } from "../isolate/remote.ts";
import { defineInterface, toOptions, toString } from "./webidl.ts";

export class TextEncoder {
  static {
    defineInterface(this, { show: ["encoding"] });
  }

  get encoding(): string {
    return "utf-8";
  }

  encode(text: unknown = ""): Uint8Array {
    return encodeText(toString(text));
  }

  encodeInto(text: unknown, destination: Uint8Array): { read: number; written: number } {
    if (!(destination instanceof Uint8Array)) throw new TypeError("encodeInto writes to a Uint8Array.");
    const { read, bytes } = callHost<{ read: number; bytes: Uint8Array }>(
      "web.encodeInto",
      toString(text),
      destination.length,
    );
    if (bytes.length > 0) destination.set(bytes);
    return { read, written: bytes.length };
  }
}

interface HostDecoder {
  encoding: string;
  decode(input: Uint8Array, options: { stream: boolean }): string;
}

export interface DecoderOptions {
  fatal?: boolean;
  ignoreBOM?: boolean;
}

remoteClass("TextDecoder");
const { createTextDecoder } = quickFunctions("web", ["createTextDecoder"]);

export class TextDecoder {
  readonly #options: Required<DecoderOptions>;
  /** Made only when plain UTF-8 in one piece is not what is asked for. */
  #host: HostDecoder | undefined;

  static {
    defineInterface(this, { show: ["encoding", "fatal", "ignoreBOM"] });
  }

  constructor(label: unknown = "utf-8", options?: DecoderOptions) {
    const { fatal, ignoreBOM } = toOptions(options);
    this.#options = { fatal: Boolean(fatal), ignoreBOM: Boolean(ignoreBOM) };
    if (label !== "utf-8" || fatal || ignoreBOM) this.#decoder(toString(label));
  }

  #decoder(label: string): HostDecoder {
    return (this.#host ??= createTextDecoder?.(label, this.#options) as HostDecoder);
  }

  get encoding(): string {
    return this.#host?.encoding ?? "utf-8";
  }

  get fatal(): boolean {
    return this.#options.fatal;
  }

  get ignoreBOM(): boolean {
    return this.#options.ignoreBOM;
  }

  decode(input: BufferSource = new Uint8Array(), options?: { stream?: boolean }): string {
    const stream = Boolean(toOptions(options).stream);
    const bytes = viewBytes(input);
    return this.#host || stream ? this.#decoder("utf-8").decode(bytes, { stream }) : decodeWebText(bytes);
  }
}
