import { HOST_OBJECTS } from "@fnq/engine";
import { type BufferSource, decodeWebText, encodeText, viewBytes } from "../isolate/bytes.ts";
import { callHost } from "../isolate/host.ts";
import { quickFunctions, remoteClass } from "../isolate/remote.ts";

export class TextEncoder {
  get encoding(): string {
    return "utf-8";
  }

  encode(text: unknown = ""): Uint8Array {
    return encodeText(String(text));
  }

  encodeInto(text: unknown, destination: Uint8Array): { read: number; written: number } {
    const { read, bytes } = callHost<{ read: number; bytes: Uint8Array }>(
      "web.encodeInto",
      String(text),
      destination.length,
    );
    destination.set(bytes);
    return { read, written: bytes.length };
  }
}

interface HostDecoder {
  encoding: string;
  decode(input: Uint8Array, options: { stream: boolean }): string;
}

remoteClass("TextDecoder", HOST_OBJECTS.TextDecoder);
const { createTextDecoder } = quickFunctions("web", ["createTextDecoder"]);

export class TextDecoder {
  readonly encoding: string = "utf-8";
  readonly fatal: boolean;
  readonly ignoreBOM: boolean;
  /** Made only when plain UTF-8 in one piece is not what is asked for. */
  #host: HostDecoder | undefined;

  constructor(label = "utf-8", options?: { fatal?: boolean; ignoreBOM?: boolean }) {
    this.fatal = Boolean(options?.fatal);
    this.ignoreBOM = Boolean(options?.ignoreBOM);
    if (label !== "utf-8" || this.fatal || this.ignoreBOM) this.encoding = this.#decoder(String(label)).encoding;
  }

  #decoder(label: string): HostDecoder {
    return (this.#host ??= createTextDecoder?.(label, { fatal: this.fatal, ignoreBOM: this.ignoreBOM }) as HostDecoder);
  }

  decode(input: BufferSource = new Uint8Array(), options?: { stream?: boolean }): string {
    const stream = Boolean(options?.stream);
    const bytes = viewBytes(input);
    return this.#host || stream ? this.#decoder(this.encoding).decode(bytes, { stream }) : decodeWebText(bytes);
  }
}
