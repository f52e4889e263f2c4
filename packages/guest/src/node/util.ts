import { invokeCallback } from "../isolate/host.ts";
import type { RemoteFunction } from "../isolate/remote.ts";
import * as text from "../web/text.ts" with { lazy: "true" };
import { isDeepStrictEqual } from "./deep-equal.ts";
import * as inspect from "./inspect.ts" with { lazy: "true" };

const custom = Symbol.for("nodejs.util.promisify.custom");

function promisify(original: RemoteFunction & { [custom]?: RemoteFunction }): RemoteFunction {
  if (typeof original !== "function") throw new TypeError("promisify takes a function.");
  return (
    original[custom] ??
    function (this: unknown, ...args) {
      return new Promise((resolve, reject) => {
        original.call(this, ...args, (error: unknown, value: unknown) => (error ? reject(error) : resolve(value)));
      });
    }
  );
}

function callbackify(original: (...args: unknown[]) => Promise<unknown>): RemoteFunction {
  return function (this: unknown, ...args) {
    const callback = args.pop() as RemoteFunction;
    original.apply(this, args).then(
      (value) => invokeCallback(callback, null, value),
      (error) => invokeCallback(callback, error),
    );
  };
}

const tagOf = (value: unknown): string => Object.prototype.toString.call(value).slice(8, -1);
const TAGS =
  `ArrayBuffer AsyncFunction BigInt64Array BigUint64Array DataView Date Float32Array Float64Array GeneratorFunction Int8Array
  Int16Array Int32Array Map Promise RegExp Set Uint8Array Uint8ClampedArray Uint16Array Uint32Array WeakMap WeakSet`.split(
    /\s+/,
  );

const types = {
  ...Object.fromEntries(TAGS.map((tag) => [`is${tag}`, (value: unknown) => tagOf(value) === tag])),
  isAnyArrayBuffer: (value: unknown): boolean => value instanceof ArrayBuffer,
  isArrayBufferView: (value: unknown): boolean => ArrayBuffer.isView(value),
  isNativeError: (value: unknown): boolean => value instanceof Error,
  isTypedArray: (value: unknown): boolean => ArrayBuffer.isView(value) && !(value instanceof DataView),
};

const { TextDecoder, TextEncoder } = text;

export const util = {
  TextDecoder,
  TextEncoder,
  types,
  promisify: Object.assign(promisify, { custom }),
  callbackify,
  deprecate: <Original>(original: Original): Original => original,
  inherits(child: Function, parent: Function): void {
    Object.defineProperty(child, "super_", { value: parent, writable: true, configurable: true });
    Object.setPrototypeOf(child.prototype, parent.prototype as object);
  },
  isArray: Array.isArray,
  isDeepStrictEqual,
};

// These take milliseconds to load, and most callers want only promisify.
for (const name of ["format", "formatWithOptions", "inspect", "stripVTControlCharacters"] as const) {
  const set = (value: unknown): unknown => Object.defineProperty(util, name, { value, writable: true });
  Object.defineProperty(util, name, { get: () => inspect[name], set, enumerable: true, configurable: true });
}
