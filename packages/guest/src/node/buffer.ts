// The `buffer` package, with text conversions taken over by the host where the package has no
// answer (base64url) or a slow one: it builds a JavaScript array with an element for each byte.
import { Buffer as PackageBuffer } from "buffer/index.js";
import { decodeText, encodeText } from "../isolate/bytes.ts";
import { callHost } from "../isolate/host.ts";

export const Buffer = PackageBuffer as unknown as BufferConstructor;

/** Below this, converting in place is quicker than a call to the host. */
const HOST_FROM_LENGTH = 512;

type Method = (this: Buffer, ...args: unknown[]) => unknown;

const isBase64Url = (encoding: unknown): boolean =>
  typeof encoding === "string" && encoding.toLowerCase() === "base64url";
const nameOf = (encoding: unknown): string => (typeof encoding === "string" && encoding ? encoding : "utf8");
const needsHost = (length: number, encoding: unknown): boolean => length >= HOST_FROM_LENGTH || isBase64Url(encoding);

function override(owner: object, name: string, make: (original: Method) => Method): void {
  Reflect.set(owner, name, make(Reflect.get(owner, name) as Method));
}

override(
  Buffer,
  "isEncoding",
  (isEncoding) =>
    function (encoding) {
      return isBase64Url(encoding) || isEncoding.call(this, encoding);
    },
);

override(
  Buffer,
  "from",
  (from) =>
    function (value, encoding, length) {
      const viaHost = typeof value === "string" && needsHost(value.length, encoding);
      return viaHost
        ? from.call(this, encodeText(value, nameOf(encoding)).buffer)
        : from.call(this, value, encoding, length);
    },
);

override(
  Buffer,
  "byteLength",
  (byteLength) =>
    function (value, encoding) {
      const viaHost = typeof value === "string" && needsHost(value.length, encoding);
      return viaHost ? callHost("buffer.byteLength", value, nameOf(encoding)) : byteLength.call(this, value, encoding);
    },
);

override(
  Buffer.prototype,
  "toString",
  (toString) =>
    function (encoding, start, end) {
      if (!needsHost(this.length, encoding)) return toString.call(this, encoding, start, end);
      const index = (value: unknown): number => Math.max(Number(value) || 0, 0);
      const part = this.subarray(index(start), end === undefined ? this.length : index(end));
      return needsHost(part.length, encoding) ? decodeText(part, nameOf(encoding)) : toString.call(part, encoding);
    },
);

// The package's base64 decoder takes both alphabets.
override(
  Buffer.prototype,
  "write",
  (write) =>
    function (text, ...rest) {
      return write.call(this, text, ...rest.map((argument) => (isBase64Url(argument) ? "base64" : argument)));
    },
);
