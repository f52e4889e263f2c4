// Built-ins as they were before the author's code ran. Results leave the guest as JSON text that nothing
// checks again, so it matters that only the real `stringify` can produce it.
export const { parse, stringify } = JSON;
export const { create, defineProperty, getOwnPropertyDescriptor, getPrototypeOf, hasOwn } = Object;
export const { apply, construct } = Reflect;
export const { from: arrayFrom, isArray } = Array;
export const { now } = Date;
export const { Error, Map, Promise, Set, String } = globalThis;
