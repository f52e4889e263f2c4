// The host's halves of the guest's own classes. They take and give plain data, with no handles.
import { readFileSync } from "node:fs";
import { format, type URLFormatOptions } from "node:url";
import zlib from "node:zlib";
import { distFile } from "@fnq/assets";
import { hasOverlongHost, isOverlongHost, parseUrl } from "@fnq/engine";
import { LIBRARIES_FILE } from "@fnq/guest/channel";
import type { HostFunction } from "./node-modules.ts";
import { ownBytes } from "./own-bytes.ts";

/** Read at the start, as a runner that takes runs can open no file. */
const LIBRARY_SOURCES = new Map<string, string>(
  Object.entries(JSON.parse(readFileSync(distFile(LIBRARIES_FILE), "utf8")) as Record<string, string>),
);

function urlParts({
  href,
  origin,
  protocol,
  username,
  password,
  host,
  hostname,
  port,
  pathname,
  search,
  hash,
}: URL): object {
  return { href, origin, protocol, username, password, host, hostname, port, pathname, search, hash };
}

function text(value: unknown): string {
  if (typeof value !== "string") throw new TypeError("Expected a string.");
  return value;
}

export const plainCalls: ReadonlyMap<string, HostFunction> = new Map(
  Object.entries<HostFunction>({
    ping: () => undefined,
    "guest.library": (name: string) => LIBRARY_SOURCES.get(name),
    "buffer.encode": (value: unknown, encoding: BufferEncoding) => ownBytes(Buffer.from(text(value), encoding)),
    "buffer.decode": (bytes: Uint8Array, encoding: BufferEncoding) => Buffer.from(bytes.buffer).toString(encoding),
    "buffer.byteLength": (value: string, encoding: BufferEncoding) => Buffer.byteLength(value, encoding),
    "zlib.constants": () => ({ ...zlib.constants }),
    "web.atob": atob,
    "web.btoa": btoa,
    "web.echo": (value: unknown) => value,
    "web.encodeInto"(value: string, room: number) {
      const bytes = new Uint8Array(Math.min(room, 3 * text(value).length));
      const { read, written } = new TextEncoder().encodeInto(value, bytes);
      return { read, bytes: bytes.slice(0, written) };
    },
    "web.parseQuery": (query: string) => [...new URLSearchParams(query)],
    "web.parseUrl"(input: string, base: string | undefined) {
      const url = parseUrl(input, base);
      return url && urlParts(url);
    },
    "web.formatUrl"(href: string, options: URLFormatOptions | undefined) {
      const url = parseUrl(text(href));
      return url && format(url, options);
    },
    "web.changeUrl"(href: string, part: string, value: string) {
      if (part === "href" ? hasOverlongHost(value) : part.startsWith("host") && isOverlongHost(value))
        throw new TypeError("Invalid URL");
      return urlParts(Object.assign(new URL(href), { [part]: text(value) }));
    },
  }),
);

export async function parseForm(bytes: Uint8Array<ArrayBuffer>, contentType: string): Promise<unknown> {
  const form = await new Response(bytes, { headers: { "content-type": contentType } }).formData();
  return Array.fromAsync(form, async ([name, value]) => [
    name,
    typeof value === "string" ? value : { name: value.name, type: value.type, bytes: await value.bytes() },
  ]);
}
