import { StringDecoder } from "string_decoder/lib/string_decoder.js";
import { type BufferSource, viewBytes } from "../isolate/bytes.ts";
import { Buffer } from "./buffer.ts";

// Node takes any view of bytes. The package would decode one that is not a Buffer as a list of numbers.
const { write } = StringDecoder.prototype;
StringDecoder.prototype.write = function (given) {
  if (typeof given === "string") return given;
  const { buffer, byteOffset, length } = viewBytes(given as BufferSource);
  return write.call(this, Buffer.from(buffer, byteOffset, length));
};

export { StringDecoder };
