import type { ApiCall, ApiReply, BodyChunk } from "@fnq/engine";
import { decodeText, encodeText, isBufferSource, joinBytes, wholeBytes } from "../isolate/bytes.ts";
import { requestHost } from "../isolate/host.ts";
import { isObject } from "../run/json.ts";
import { URLSearchParams } from "../web/url.ts";
import { Buffer } from "./buffer.ts";

/** A reply of one of these types is bytes even when it happens to be valid UTF-8, so that its type can be relied on. */
const BINARY_TYPE =
  /^(?:image\/(?!svg)|audio\/|video\/|font\/|\w+\/(?:x-)?(?:octet-stream|pdf|g?zip|tar|wasm|protobuf|msgpack|cbor)\b)/i;
const LATIN1 = /charset="?(?:iso-8859-1|latin1)\b/i;

interface Options {
  path?: object;
  query?: object;
  body?: unknown;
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
  if (body instanceof URLSearchParams) return { content: String(body), type: "application/x-www-form-urlencoded" };
  if (isBufferSource(body)) return { content: wholeBytes(body), type: "application/octet-stream" };
  return { content: JSON.stringify(body), type: "application/json" };
}

/** Only `set-cookie` comes more than once. A cookie can hold a comma, so each gets a line. */
function toHeaders(pairs: [string, string][]): Record<string, string> {
  const headers = new Map<string, string>();
  for (const [name, value] of pairs) headers.set(name, headers.has(name) ? `${headers.get(name)}\n${value}` : value);
  return Object.fromEntries(headers);
}

/** The whole body as one chunk. It is put together here, where it counts toward the run's own memory. */
async function readBody({ id, first }: ApiReply): Promise<BodyChunk> {
  const parts = [first.bytes];
  let chunk = first;
  while (!chunk.last) parts.push((chunk = await requestHost<BodyChunk>("fetch.read", id)).bytes);
  return { ...chunk, bytes: joinBytes(parts) };
}

/** Undefined if decoding would lose something. */
function toText({ bytes, text = decodeText(bytes) }: BodyChunk, contentType: string): string | undefined {
  const isExact = (again: Uint8Array): boolean =>
    again.length === bytes.length && again.every((byte, at) => byte === bytes[at]);
  if (!text.includes("\uFFFD") || isExact(encodeText(text))) return text.replace(/^\uFEFF/, "");
  return LATIN1.test(contentType) ? decodeText(bytes, "latin1") : undefined;
}

function parseBody(body: BodyChunk, contentType = ""): unknown {
  const text = BINARY_TYPE.test(contentType) ? undefined : toText(body, contentType);
  // Its constructor would refuse a reply of more than 1 MB.
  if (text === undefined) return Object.setPrototypeOf(body.bytes, Buffer.prototype);
  if (body.notAsText) throw new RangeError(body.notAsText);
  if (!/[/+]json\b/i.test(contentType)) return text;
  try {
    return JSON.parse(text);
  } catch {
    // An empty reply, or a proxy's error page, still has a status that the author wants to see.
    return text;
  }
}

export const apis = {
  /** The URL and the headers stay with the worker. */
  async execute(name: unknown, options: Options = {}): Promise<object> {
    const { path, query, body, ...others } = options;
    const [unknown] = Object.keys(others);
    if (unknown !== undefined)
      throw new TypeError(`apis.execute has no option "${unknown}". Allowed options: path, query, body.`);

    const call: ApiCall = { name: String(name), path: toPairs(path), query: toPairs(query), body: toBody(body) };
    const reply = await requestHost<ApiReply>("apis.execute", call);
    const headers = toHeaders(reply.headers);
    const ok = reply.status >= 200 && reply.status <= 299;
    return { ok, status: reply.status, headers, body: parseBody(await readBody(reply), headers["content-type"]) };
  },
};
