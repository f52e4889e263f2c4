import { type ISOLATE_MODULES, QUICK_FUNCTIONS } from "@fnq/engine";
import { callHost } from "../isolate/host.ts";
import { quickFunctions } from "../isolate/remote.ts";
import * as base64 from "../web/base64.ts" with { lazy: "true" };
import * as blob from "../web/blob.ts" with { lazy: "true" };
import * as timers from "../web/timers.ts" with { lazy: "true" };
import * as url from "../web/url.ts" with { lazy: "true" };
import * as assert from "./assert.ts" with { lazy: "true" };
import * as buffer from "./buffer.ts" with { lazy: "true" };
import * as crypto from "./crypto.ts" with { lazy: "true" };
import * as events from "./events.ts" with { lazy: "true" };
import * as consumers from "./stream-consumers.ts" with { lazy: "true" };
import * as streamWeb from "./stream-web.ts" with { lazy: "true" };
import * as stream from "./stream.ts" with { lazy: "true" };
import * as stringDecoder from "./string-decoder.ts" with { lazy: "true" };
import * as timerPromises from "./timer-promises.ts" with { lazy: "true" };
import * as util from "./util.ts" with { lazy: "true" };
import * as zlib from "./zlib.ts" with { lazy: "true" };

type Name = (typeof ISOLATE_MODULES.tool)[number];

const MAX_LENGTH = 2 ** 31 - 1;
const MAX_STRING_LENGTH = 2 ** 29 - 24;

const MODULES: Record<Name, () => object> = {
  assert: () => assert.assert,
  "assert/strict": () => assert.assert.strict,
  buffer: () => ({
    Buffer: buffer.Buffer,
    atob: base64.atob,
    btoa: base64.btoa,
    Blob: blob.Blob,
    File: blob.File,
    kMaxLength: MAX_LENGTH,
    constants: { MAX_LENGTH, MAX_STRING_LENGTH },
  }),
  crypto: () => crypto.crypto,
  events: () => events.EventEmitter,
  path() {
    const path = { ...quickFunctions("path", QUICK_FUNCTIONS.path), sep: "/", delimiter: ":" };
    return Object.assign(path, { posix: path });
  },
  "path/posix": () => load("path"),
  perf_hooks: () => ({ performance: timers.performance }),
  querystring: () => quickFunctions("querystring", QUICK_FUNCTIONS.querystring),
  stream: () => stream.stream,
  "stream/consumers": () => consumers.consumers,
  "stream/promises": () => stream.stream.promises,
  "stream/web": () => streamWeb.streamWeb,
  string_decoder: () => ({ StringDecoder: stringDecoder.StringDecoder }),
  timers() {
    const { setTimeout, setInterval, setImmediate, clearTimeout, clearInterval, clearImmediate } = timers;
    const { promises } = timerPromises;
    return { setTimeout, setInterval, setImmediate, clearTimeout, clearInterval, clearImmediate, promises };
  },
  "timers/promises": () => timerPromises.promises,
  url() {
    const { URL, URLSearchParams } = url;
    const legacy = quickFunctions("url", QUICK_FUNCTIONS.url);
    const format = (given: unknown, options?: object): unknown =>
      given instanceof URL ? callHost("web.formatUrl", given.href, options) : legacy.format?.(given);
    return { ...legacy, format, URL, URLSearchParams };
  },
  util: () => util.util,
  "util/types": () => util.util.types,
  zlib: () => zlib.zlib,
};

const loaded = new Map<string, object>();

/** One of Node's modules, by a name that has been checked. */
export function load(name: string): object {
  const module = loaded.get(name) ?? MODULES[name as Name]();
  loaded.set(name, module);
  return module;
}
