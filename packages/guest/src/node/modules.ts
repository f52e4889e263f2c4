import { type ISOLATE_MODULES, QUICK_FUNCTIONS } from "@fnq/engine";
import { quickFunctions } from "../isolate/remote.ts";
import * as base64 from "../web/base64.ts" with { lazy: "true" };
import * as blob from "../web/blob.ts" with { lazy: "true" };
import * as url from "../web/url.ts" with { lazy: "true" };
import * as buffer from "./buffer.ts" with { lazy: "true" };
import * as crypto from "./crypto.ts" with { lazy: "true" };
import * as emitter from "./events.ts" with { lazy: "true" };
import * as util from "./util.ts" with { lazy: "true" };
import * as zlib from "./zlib.ts" with { lazy: "true" };

type Name = (typeof ISOLATE_MODULES.tool)[number];

const MODULES: Record<Name, () => object> = {
  buffer: () => ({ Buffer: buffer.Buffer, atob: base64.atob, btoa: base64.btoa, Blob: blob.Blob, File: blob.File }),
  crypto: () => crypto.crypto,
  events: () => emitter.EventEmitter,
  path() {
    const path = { ...quickFunctions("path", QUICK_FUNCTIONS.path), sep: "/", delimiter: ":" };
    return Object.assign(path, { posix: path });
  },
  querystring: () => quickFunctions("querystring", QUICK_FUNCTIONS.querystring),
  url() {
    const { URL, URLSearchParams } = url;
    const legacy = quickFunctions("url", QUICK_FUNCTIONS.url);
    const format = (given: unknown): unknown => (given instanceof URL ? given.href : legacy.format?.(given));
    return { ...legacy, format, URL, URLSearchParams };
  },
  util: () => util.util,
  zlib: () => zlib.zlib,
};

const loaded = new Map<string, object>();

/** One of the tool profile's modules, by a name that has been checked. */
export function load(name: string): object {
  const module = loaded.get(name) ?? MODULES[name as Name]();
  loaded.set(name, module);
  return module;
}
