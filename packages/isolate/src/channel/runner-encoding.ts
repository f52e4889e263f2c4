// How a runner's messages are written. The worker cannot trust them, and V8's own format would let a few bytes stand
// for a cycle, a huge sparse array or a million references to one string. So a message is JSON of a bounded size,
// followed by its long strings and its bytes, which would be slow to escape. In the JSON, a placeholder gives the kind
// and length of each of those attachments, in order.
import { parseJson } from "@fnq/json";
import { MiB } from "@fnq/protocol";
import { LENGTH_BYTES } from "./frames.ts";

/** Parsed JSON can take twenty times the memory of its text. */
export const MAX_JSON_BYTES = 8 * MiB;
/** Above what MAX_JSON_DEPTH can be, and far from the end of the stack. */
const MAX_DEPTH = 2100;
const LONG_STRING = 512;
/** Starts a placeholder. A string that starts with it becomes an attachment, however short it is. */
const MARK = "\u007f";
const PLACEHOLDER = new RegExp(`^${MARK}(utf8|utf16le|bytes) (\\d+)$`);

interface Attachment {
  value: string | Uint8Array;
  kind: "utf8" | "utf16le" | "bytes";
  length: number;
}

function attach(value: string | Uint8Array, attachments: Attachment[]): string {
  // UTF-8 cannot hold half of a surrogate pair.
  const kind = typeof value !== "string" ? "bytes" : value.isWellFormed() ? "utf8" : "utf16le";
  const length = kind === "bytes" ? value.length : Buffer.byteLength(value, kind);
  attachments.push({ value, kind, length });
  return `${MARK}${kind} ${length}`;
}

/** Replaces each string in parsed JSON, in place and in the order of the text. */
function replaceStrings(data: unknown, replace: (text: string) => unknown, depth = 0): unknown {
  if (typeof data === "string") return replace(data);
  if (typeof data !== "object" || data === null) return data;
  if (depth > MAX_DEPTH) throw new RangeError("The message nests too deeply.");
  const members = data as Record<string, unknown>;
  for (const key of Object.keys(members)) {
    const replaced = replaceStrings(members[key], replace, depth + 1);
    if (replaced !== members[key]) members[key] = replaced;
  }
  return data;
}

/** A whole frame. Throws if the message is too large, or is not plain data. */
export function encodeMessage(message: object, maxBytes: number): Buffer {
  const attachments: Attachment[] = [];
  const json = JSON.stringify(message, function (this: Record<string, unknown>, key, value: unknown) {
    if (typeof value === "string")
      return value.length > LONG_STRING || value[0] === MARK ? attach(value, attachments) : value;
    // By now a Buffer's toJSON has replaced it in `value`.
    return typeof value === "object" && this[key] instanceof Uint8Array ? attach(this[key], attachments) : value;
  });
  // The worker ends a runner whose message nests too deeply, so an author must not be able to cause one.
  if (json.length > 2 * MAX_DEPTH) replaceStrings(JSON.parse(json), (text) => text);
  const jsonBytes = Buffer.byteLength(json);
  const length = attachments.reduce((sum, attachment) => sum + attachment.length, LENGTH_BYTES + jsonBytes);
  if (jsonBytes > MAX_JSON_BYTES || length > maxBytes) throw new RangeError("The message is too large.");

  const frame = Buffer.allocUnsafe(LENGTH_BYTES + length);
  let at = frame.writeUInt32LE(jsonBytes, frame.writeUInt32LE(length));
  at += frame.write(json, at);
  for (const { value, kind, length } of attachments) {
    if (kind === "bytes") frame.set(value as Uint8Array, at);
    else frame.write(value as string, at, kind);
    at += length;
  }
  return frame;
}

export function jsonBytesOf(frame: Buffer): number {
  return frame.readUInt32LE();
}

/** Takes a frame without its length. Gives a tree of plain data of any shape, or throws. */
export function decodeMessage(frame: Buffer): unknown {
  let at = LENGTH_BYTES;
  const take = (length: number): Buffer => {
    if (at + length > frame.length) throw new RangeError("The message is cut short.");
    return frame.subarray(at, (at += length));
  };
  if (jsonBytesOf(frame) > MAX_JSON_BYTES) throw new RangeError("The message is too large.");
  return replaceStrings(parseJson(take(jsonBytesOf(frame)).toString()), (text) => {
    if (text[0] !== MARK) return text;
    const [, kind, length] = PLACEHOLDER.exec(text) ?? [];
    if (!kind) throw new SyntaxError("The message has a broken placeholder.");
    const bytes = take(Number(length));
    return kind === "bytes" ? new Uint8Array(bytes) : bytes.toString(kind as BufferEncoding);
  });
}
