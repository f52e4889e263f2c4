import type { ApiCall, ApiReply, BodyChunk } from "@fnq/engine";
import { isBufferSource, joinBytes, wholeBytes } from "../run/bytes.ts";
import { isObject, tagOf } from "../run/json.ts";
import { serialize } from "../run/result.ts";
import type { CallChannel } from "./channel.ts";

/** The memory and the egress limits bound a body, which is not a result. */
const BODY_LIMITS = { resultBytes: Infinity, jsonDepth: Infinity };

interface Options {
  path?: object;
  query?: object;
  body?: unknown;
  timeoutMs?: unknown;
}

/** What a profile or an engine has of its own for text and bytes. */
export interface Encodings {
  encodeText(text: string): Uint8Array;
  decodeText(bytes: Uint8Array, encoding?: "latin1"): string;
  /** The same memory as a Buffer. */
  toBuffer(bytes: Uint8Array): Uint8Array;
}

/** A list repeats its name, and a missing value is left out. */
function toPairs(values: object | undefined): [string, string][] {
  return Object.entries(values ?? {}).flatMap(([name, value]) =>
    [value as unknown]
      .flat()
      .filter((item) => item !== undefined && item !== null)
      .map((item): [string, string] => [
        name,
        item instanceof Date ? item.toISOString() : isObject(item) ? JSON.stringify(item) : String(item),
      ]),
  );
}

function toBody(body: unknown): ApiCall["body"] {
  if (body === undefined) return undefined;
  if (typeof body === "string") return { content: body, type: "text/plain;charset=UTF-8" };
  if (isObject(body) && tagOf(body) === "URLSearchParams")
    return { content: String(body as URLSearchParams), type: "application/x-www-form-urlencoded" };
  if (isBufferSource(body)) return { content: wholeBytes(body), type: "application/octet-stream" };
  const { json = "null", failure } = serialize(body, "body", BODY_LIMITS);
  if (failure) throw new TypeError(failure.message);
  return { content: json, type: "application/json" };
}

function toCall(name: unknown, { path, query, body, timeoutMs, ...others }: Options): ApiCall {
  const [unknown] = Object.keys(others);
  if (unknown !== undefined)
    throw new TypeError(`apis.execute has no option "${unknown}". Allowed options: path, query, body, timeoutMs.`);
  if (timeoutMs !== undefined && !(typeof timeoutMs === "number" && timeoutMs > 0 && timeoutMs < Infinity))
    throw new TypeError("The timeoutMs of apis.execute must be a number above 0.");
  return { name: String(name), path: toPairs(path), query: toPairs(query), body: toBody(body), timeoutMs };
}

/** The whole body as one chunk. It is put together here, where it counts toward the run's own memory. */
async function readBody(channel: CallChannel, { id, first }: ApiReply): Promise<BodyChunk> {
  const parts = [first.bytes];
  let chunk = first;
  while (!chunk.last) parts.push((chunk = await channel.read(id)).bytes);
  return { ...chunk, bytes: joinBytes(parts) };
}

/** Undefined if decoding would lose something. */
function toText(encodings: Encodings, body: BodyChunk, { isLatin1 }: ApiReply): string | undefined {
  const { bytes, text = encodings.decodeText(bytes) } = body;
  const isExact = (again: Uint8Array): boolean =>
    again.length === bytes.length && again.every((byte, at) => byte === bytes[at]);
  if (!text.includes("\uFFFD") || isExact(encodings.encodeText(text))) return text.replace(/^\uFEFF/, "");
  return isLatin1 ? encodings.decodeText(bytes, "latin1") : undefined;
}

function parseBody(encodings: Encodings, body: BodyChunk, reply: ApiReply): unknown {
  const text = reply.declaredAs === "bytes" ? undefined : toText(encodings, body, reply);
  if (text === undefined) return encodings.toBuffer(body.bytes);
  if (body.notAsText) throw new RangeError(body.notAsText);
  if (reply.declaredAs !== "json") return text;
  try {
    return JSON.parse(text);
  } catch {
    // An empty reply, or a proxy's error page, still has a status that the author wants to see.
    return text;
  }
}

/** The `apis` global. The URLs and the headers stay with the worker. */
export function createApis(channel: CallChannel, encodings: Encodings): object {
  return {
    async execute(name: unknown, options: Options = {}): Promise<object> {
      const reply = await channel.callApi(toCall(name, options));
      const { status, headers } = reply;
      const body = parseBody(encodings, await readBody(channel, reply), reply);
      return { ok: status >= 200 && status <= 299, status, headers: Object.fromEntries(headers), body };
    },
  };
}
