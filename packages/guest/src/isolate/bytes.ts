// What an isolate does with bytes. It has no encoder or decoder of its own, so text takes a call to the runner.
import { wholeBytes } from "../run/bytes.ts";
import { callHost } from "./host.ts";

export * from "../run/bytes.ts";

export const encodeText = (text: string, encoding = "utf8"): Uint8Array<ArrayBuffer> =>
  callHost("buffer.encode", text, encoding);

export const decodeText = (bytes: Uint8Array, encoding = "utf8"): string =>
  callHost("buffer.decode", wholeBytes(bytes), encoding);

/** UTF-8 as the web decodes it: without a byte order mark. Text is what the host has already decoded. */
export const decodeWebText = (utf8: Uint8Array | string): string =>
  (typeof utf8 === "string" ? utf8 : decodeText(utf8)).replace(/^\uFEFF/, "");
