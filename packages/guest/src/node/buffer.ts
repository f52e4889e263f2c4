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

/** Node takes any Uint8Array where the package wants a Buffer. */
const asBuffer = (value: unknown): unknown =>
  value instanceof Uint8Array ? Buffer.from(value.buffer, value.byteOffset, value.length) : value;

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
      const index = (value: unknown): number => Math.max(Number(value) || 0, 0);
      const isWhole = start === undefined && end === undefined;
      const part = isWhole ? this : this.subarray(index(start), end === undefined ? this.length : index(end));
      const text = needsHost(part.length, encoding) ? undefined : (toString.call(part, encoding) as string);
      // The package replaces broken UTF-8 by rules of its own.
      return text === undefined || text.includes("\uFFFD") ? decodeText(part, nameOf(encoding)) : text;
    },
);

// Node stops at the first character that is no hex digit. The package reads each pair with `parseInt`, which finds a
// number in " b" or "1z". Everything of the package's that takes a string goes through `write`.
override(
  Buffer.prototype,
  "write",
  (write) =>
    function (text, ...rest) {
      const isHex = typeof text === "string" && rest.some((argument) => nameOf(argument).toLowerCase() === "hex");
      return write.call(this, isHex ? text.slice(0, text.search(/[^\da-f]|$/i) & ~1) : text, ...rest);
    },
);

// The package's base64 decoder takes both alphabets.
for (const name of ["write", "fill", "indexOf", "lastIndexOf"]) {
  override(
    Buffer.prototype,
    name,
    (original) =>
      function (value, ...rest) {
        return original.call(
          this,
          asBuffer(value),
          ...rest.map((argument) => (isBase64Url(argument) ? "base64" : argument)),
        );
      },
  );
}

for (const name of ["equals", "copy"]) {
  override(
    Buffer.prototype,
    name,
    (original) =>
      function (other, ...rest) {
        return original.call(this, asBuffer(other), ...rest);
      },
  );
}
