import { invokeCallback } from "../isolate/host.ts";
import { defineLazyProperty } from "../isolate/lazy.ts";
import type { RemoteFunction } from "../isolate/remote.ts";
import { TextDecoder, TextEncoder } from "../web/text.ts";
import * as deepEqual from "./deep-equal.ts" with { lazy: "true" };
import * as inspect from "./inspect.ts" with { lazy: "true" };
import { types } from "./util-types.ts";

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

export const util = {
  TextDecoder,
  TextEncoder,
  types,
  promisify: Object.assign(promisify, { custom }),
  callbackify,
  deprecate: <Original>(original: Original): Original => original,
  debuglog: (): Function => Object.assign(() => {}, { enabled: false }),
  inherits(child: Function, parent: Function): void {
    Object.defineProperty(child, "super_", { value: parent, writable: true, configurable: true });
    Object.setPrototypeOf(child.prototype, parent.prototype as object);
  },
  isArray: Array.isArray,
  isDeepStrictEqual: (a: unknown, b: unknown): boolean => deepEqual.isDeepStrictEqual(a, b),
};

// These take milliseconds to load, and most callers want only promisify.
for (const name of ["format", "formatWithOptions", "inspect", "stripVTControlCharacters"] as const)
  defineLazyProperty(util, name, () => inspect[name], true);
