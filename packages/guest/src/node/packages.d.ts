// These packages are ports of Node's modules, and have no types of their own that this project can resolve.
declare module "assert/build/assert.js" {
  export { default } from "node:assert";
}

declare module "assert/build/internal/util/comparisons.js" {
  export { isDeepStrictEqual } from "node:util";
}

declare module "events/events.js" {
  export { default } from "node:events";
}

declare module "punycode/punycode.es6.js" {
  const punycode: object;
  export default punycode;
}

declare module "readable-stream" {
  export { default } from "node:stream";
}

declare module "string_decoder/lib/string_decoder.js" {
  export { StringDecoder } from "node:string_decoder";
}
