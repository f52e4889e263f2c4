import { create, defineProperty, getOwnPropertyDescriptor, hasOwn } from "../run/primordials.ts";
import type { BULKY_LIBRARIES } from "./channel.ts";
import { callHost } from "./host.ts";

declare function require(path: string): unknown;

const { prototype } = Object;
const { deleteProperty, setPrototypeOf } = Reflect;

/**
 * Loads a part with the author's `Object.prototype.get` and the like set aside. Every property
 * descriptor would inherit them, and become invalid.
 */
function unpolluted<Part>(load: () => Part): Part {
  const key = ["get", "set", "value", "writable"].find((name) => hasOwn(prototype, name));
  const descriptor = key && getOwnPropertyDescriptor(prototype, key);
  if (!key || !descriptor || !deleteProperty(prototype, key)) return load();
  try {
    return unpolluted(load);
  } finally {
    setPrototypeOf(descriptor, null);
    defineProperty(prototype, key, descriptor);
  }
}

// oxlint-disable-next-line no-eval -- the source is our own
const evaluate = globalThis.eval;
const bulkyLoaded = create(null) as Record<string, unknown>;

function bulky(name: (typeof BULKY_LIBRARIES)[number]): unknown {
  return (bulkyLoaded[name] ??= unpolluted(() => evaluate(callHost<string>("guest.library", name))));
}

/** The parts of the guest that are loaded on first use. */
export const library = {
  // This makes it a hash table. Otherwise each new context would build a hidden class for each key.
  __proto__: null,
  agent: () => unpolluted(() => require("../agent/globals.ts") as typeof import("../agent/globals.ts")),
  base64: () => unpolluted(() => require("../web/base64.ts") as typeof import("../web/base64.ts")),
  blob: () => unpolluted(() => require("../web/blob.ts") as typeof import("../web/blob.ts")),
  buffer: () => unpolluted(() => require("../node/buffer.ts") as typeof import("../node/buffer.ts")),
  clone: () => unpolluted(() => require("../web/clone.ts") as typeof import("../web/clone.ts")),
  crypto: () => unpolluted(() => require("../node/crypto.ts") as typeof import("../node/crypto.ts")),
  domException: () => unpolluted(() => require("../web/dom-exception.ts") as typeof import("../web/dom-exception.ts")),
  emitter: () => unpolluted(() => require("events/events.js") as typeof import("node:events")),
  events: () => unpolluted(() => require("../web/events.ts") as typeof import("../web/events.ts")),
  fetch: () => unpolluted(() => require("../web/fetch.ts") as typeof import("../web/fetch.ts")),
  formData: () => unpolluted(() => require("../web/form-data.ts") as typeof import("../web/form-data.ts")),
  headers: () => unpolluted(() => require("../web/headers.ts") as typeof import("../web/headers.ts")),
  inspect: () => bulky("node-inspect-extracted") as typeof import("node:util"),
  modules: () => unpolluted(() => require("../node/modules.ts") as typeof import("../node/modules.ts")),
  reused: () => require("./reused.ts") as typeof import("./reused.ts"),
  streams: () => bulky("web-streams-polyfill") as typeof import("node:stream/web"),
  text: () => unpolluted(() => require("../web/text.ts") as typeof import("../web/text.ts")),
  timers: () => unpolluted(() => require("../web/timers.ts") as typeof import("../web/timers.ts")),
  url: () => unpolluted(() => require("../web/url.ts") as typeof import("../web/url.ts")),
  util: () => unpolluted(() => require("../node/util.ts") as typeof import("../node/util.ts")),
  zlib: () => unpolluted(() => require("../node/zlib.ts") as typeof import("../node/zlib.ts")),
};
