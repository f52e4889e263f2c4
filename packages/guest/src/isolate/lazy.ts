// Most runs use few of the web's and Node's APIs, and a new context cannot afford to set them all up. So a module is
// imported lazily wherever it may well not be needed:
//
//   import * as streams from "./streams.ts" with { lazy: "true" };
//
// To the compiler and the linter that is an ordinary import. The build (scripts/build-isolate-guest.ts) turns it into a
// call of `lazily`, and the module is then evaluated when one of its exports is first read, as with `import defer`.
import { defineProperty, getOwnPropertyDescriptor, hasOwn } from "../run/primordials.ts";

type Exports = Record<PropertyKey, unknown>;

interface LazyModule {
  load(): Exports;
  exports: Exports | undefined;
}

const { Proxy, TypeError } = globalThis;
const { keys, prototype } = Object;
const { defineProperty: tryToDefine, deleteProperty, setPrototypeOf } = Reflect;

/**
 * Loads a module with what the author has added to Object.prototype set aside. Every `for...in` would find it, and
 * every property descriptor would inherit a `get` or a `value`, and become invalid.
 */
export function unpolluted<Loaded>(load: () => Loaded): Loaded {
  const key = ["get", "set", "value", "writable", ...keys(prototype)].find((name) => hasOwn(prototype, name));
  const descriptor = key && getOwnPropertyDescriptor(prototype, key);
  if (!key || !descriptor || !deleteProperty(prototype, key)) return load();
  try {
    return unpolluted(load);
  } finally {
    setPrototypeOf(descriptor, null);
    defineProperty(prototype, key, descriptor);
  }
}

let frozen = false;

/** A module that was loaded into a frozen context would not be frozen, and could carry state from one run to the next. */
export function forbidLazyImports(): void {
  frozen = true;
}

const traps = {
  __proto__: null,
  get(module: LazyModule, name: PropertyKey): unknown {
    if (frozen && !module.exports) throw new TypeError(`${name as string} is not available in this profile.`);
    return (module.exports ??= unpolluted(module.load))[name];
  },
};

export const lazily = (load: () => Exports): object => new Proxy({ load, exports: undefined }, traps);

/** Defines a property that becomes an ordinary one when it is first read or written. */
export function defineLazyProperty(owner: object, name: string, make: () => unknown, enumerable = false): void {
  // An owner that the author has frozen keeps the getter.
  const settle = (value: unknown): boolean =>
    tryToDefine(owner, name, { __proto__: null, value, writable: true } as PropertyDescriptor);
  defineProperty(owner, name, {
    configurable: true,
    enumerable,
    get() {
      const value = make();
      settle(value);
      return value;
    },
    set: settle,
  });
}
