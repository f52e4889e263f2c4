// Built-ins as they were before the author's code ran. Results leave the guest as JSON text that nothing
// checks again, so it matters that only the real `stringify` can produce it. The agent's and the reused context
// also remove or forbid some of these, and the rules for results must be the same there.
export const { parse, stringify } = JSON;
export const { create, defineProperty, getOwnPropertyDescriptor, getPrototypeOf, hasOwn, keys } = Object;
export const { apply, construct, ownKeys } = Reflect;
export const { from: arrayFrom, isArray } = Array;
export const { isView } = ArrayBuffer;
export const { now } = Date;
export const { Error, Map, Promise, Set, String, Symbol } = globalThis;
export const objectPrototype = Object.prototype;
export const { toString: objectToString } = objectPrototype;
export const { toString: functionToString } = Function.prototype;
export const inspectSymbol = Symbol.for("nodejs.util.inspect.custom");
