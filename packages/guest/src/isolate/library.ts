declare function require(path: string): unknown;

/** The parts of the guest that are loaded on first use. */
export const library = {
  agent: () => require("../agent/globals.ts") as typeof import("../agent/globals.ts"),
  base64: () => require("../web/base64.ts") as typeof import("../web/base64.ts"),
  blob: () => require("../web/blob.ts") as typeof import("../web/blob.ts"),
  buffer: () => require("../node/buffer.ts") as typeof import("../node/buffer.ts"),
  clone: () => require("../web/clone.ts") as typeof import("../web/clone.ts"),
  crypto: () => require("../node/crypto.ts") as typeof import("../node/crypto.ts"),
  domException: () => require("../web/dom-exception.ts") as typeof import("../web/dom-exception.ts"),
  emitter: () => require("events/events.js") as typeof import("node:events"),
  events: () => require("../web/events.ts") as typeof import("../web/events.ts"),
  fetch: () => require("../web/fetch.ts") as typeof import("../web/fetch.ts"),
  formData: () => require("../web/form-data.ts") as typeof import("../web/form-data.ts"),
  headers: () => require("../web/headers.ts") as typeof import("../web/headers.ts"),
  inspect: () => require("node-inspect-extracted") as typeof import("node:util"),
  modules: () => require("../node/modules.ts") as typeof import("../node/modules.ts"),
  streams: () => require("web-streams-polyfill") as typeof import("node:stream/web"),
  text: () => require("../web/text.ts") as typeof import("../web/text.ts"),
  timers: () => require("../web/timers.ts") as typeof import("../web/timers.ts"),
  url: () => require("../web/url.ts") as typeof import("../web/url.ts"),
  util: () => require("../node/util.ts") as typeof import("../node/util.ts"),
  zlib: () => require("../node/zlib.ts") as typeof import("../node/zlib.ts"),
};
