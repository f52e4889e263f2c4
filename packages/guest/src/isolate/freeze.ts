// Makes a context safe to reuse: after this, nothing that two runs can both reach is able to change.
import { callHost, current } from "./host.ts";
import { forbidLazyImports } from "./lazy.ts";

// Some of these are gone, or forbidden, by the time that they are used.
const { defineProperty, freeze, getOwnPropertyDescriptor, getOwnPropertyNames, getPrototypeOf } = Object;
const { deleteProperty, ownKeys } = Reflect;
const { DataView, globalThis: global } = globalThis;

const isReference = (value: unknown): value is object => Object(value) === value;

/** The built-ins that no property leads to. */
function reachableBySyntax(): unknown[] {
  return [
    function* () {},
    async function () {},
    async function* () {},
    [].values(),
    new Map().values(),
    new Set().values(),
    ""[Symbol.iterator](),
    "".matchAll(/./g),
    [].values().take(0),
    Iterator.from({ next: () => ({ done: true, value: undefined }) }),
    // Every error shares the getter and setter of its stack.
    new Error(),
    (function () {
      return arguments;
    })(),
  ];
}

/** Replaces every way from a string to code. */
export function forbidCodeGeneration(refuse: () => never): void {
  for (const example of [function () {}, function* () {}, async function () {}, async function* () {}]) {
    const prototype = getPrototypeOf(example) as { constructor: Function };
    const standIn = function (): never {
      refuse();
    };
    defineProperty(standIn, "name", { value: prototype.constructor.name });
    defineProperty(standIn, "length", { value: 1 });
    if (prototype !== Function.prototype) Object.setPrototypeOf(standIn, Function.prototype.constructor);
    standIn.prototype = prototype;
    defineProperty(prototype, "constructor", { value: standIn });
  }
  globalThis.Function = Function.prototype.constructor as FunctionConstructor;
  Reflect.deleteProperty(globalThis, "eval");
}

/** sfc32, as V8's own generator would carry its state from one run to the next. */
function newRandom(): () => number {
  const seed = new DataView(callHost<Uint8Array>("random.randomBytes", 16).buffer);
  let [a, b, c, d] = [seed.getInt32(0), seed.getInt32(4), seed.getInt32(8), seed.getInt32(12)];
  const next = (): number => {
    const sum = (a + b + d) | 0;
    d = (d + 1) | 0;
    a = b ^ (b >>> 9);
    b = (c + (c << 3)) | 0;
    c = (((c << 21) | (c >>> 11)) + sum) | 0;
    return sum;
  };
  return () => ((next() >>> 5) * 2 ** 26 + (next() >>> 6)) / 2 ** 53;
}

/** The accessors of RegExp that show its last match, which freezing does not hide. */
export function lastMatchKeys(): string[] {
  return getOwnPropertyNames(RegExp).filter((key) => getOwnPropertyDescriptor(RegExp, key)?.get);
}

/** Removes every other global, also those that a later engine adds. */
export function keepGlobals(names: string[]): void {
  for (const name of getOwnPropertyNames(global)) if (!names.includes(name)) deleteProperty(global, name);
}

/**
 * A frozen property also blocks assignment on everything that inherits it, so `error.name = "Mine"`
 * would throw. As an accessor it stays fixed on its prototype, and other objects can have their own.
 */
function allowOverriding(prototype: object, key: string, { value }: PropertyDescriptor): void {
  const accessors = {
    get: (): unknown => value,
    set(this: unknown, replacement: unknown): void {
      if (this === prototype) throw new TypeError(`Cannot assign to read only property '${key}' of a built-in`);
      defineProperty(this, key, { value: replacement, writable: true, enumerable: true, configurable: true });
    },
  };
  defineProperty(prototype, key, accessors);
}

/** Freezes the global object, `roots`, and all that can be reached from them. */
export function freezeContext(roots: unknown[], { overridable }: { overridable: boolean }): void {
  forbidLazyImports();
  Math.random = { random: (): number => (current().random ??= newRandom())() }.random;
  const found = new Set<object>();
  const prototypes = new Set<unknown>();
  const visit = (value: unknown): void => void (isReference(value) && found.add(value));
  [global, ...reachableBySyntax(), ...roots].forEach(visit);

  for (const object of found) {
    visit(getPrototypeOf(object));
    for (const key of ownKeys(object)) {
      const { value, get, set } = getOwnPropertyDescriptor(object, key) as Record<string, unknown>;
      [value, get, set].forEach(visit);
      if (key === "prototype") prototypes.add(value);
    }
  }
  for (const object of found) {
    for (const key of overridable && prototypes.has(object) ? getOwnPropertyNames(object) : []) {
      const descriptor = getOwnPropertyDescriptor(object, key);
      if (!descriptor?.writable || !descriptor.configurable) continue;
      allowOverriding(object, key, descriptor);
      const { get, set } = getOwnPropertyDescriptor(object, key) as Record<string, unknown>;
      freeze(get);
      freeze(set);
    }
    freeze(object);
  }
}
