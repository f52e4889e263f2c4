// Calls the host's own implementation of a module, with bytes and host objects passing in both directions.
import { HOST_OBJECTS, HOST_PROPERTIES, type HostObjectType } from "@fnq/engine";
import * as buffer from "../node/buffer.ts" with { lazy: "true" };
import { isObject } from "../run/json.ts";
import { defineGetters, defineInterface } from "../web/webidl.ts";
import { isBufferSource, wholeBytes } from "./bytes.ts";
import type { Handle } from "./channel.ts";
import { blockOnHost, callHost, invokeCallback, requestHost } from "./host.ts";

export type RemoteFunction = (...args: unknown[]) => unknown;

// A reused context has no such globals.
const { ArrayBuffer, Uint8Array } = globalThis;

const handles = new WeakMap<object, Omit<Handle, "type">>();
const prototypes = new Map<string, object>();
let toBuffer = (bytes: Uint8Array<ArrayBuffer>): Uint8Array => buffer.Buffer.from(bytes.buffer);

/** Chooses the Buffer class that the host's bytes arrive as. */
export function receiveBytesAs(convert: typeof toBuffer): void {
  toBuffer = convert;
}

let makeClass: ((type: HostObjectType) => unknown) | undefined;

/** Chooses what is called when the host sends an object whose class has not been made yet. */
export function makeClassesWith(make: typeof makeClass): void {
  makeClass = make;
}

function pack(value: unknown): unknown {
  if (!isObject(value)) return value;
  if (handles.has(value)) return { $handle: handles.get(value)?.$handle };
  if (isBufferSource(value)) return wholeBytes(value);
  if (Array.isArray(value)) return value.map(pack);
  if (value instanceof Date) return value;
  return Object.fromEntries(optionsIn(value).map(([key, entry]) => [key, pack(entry)]));
}

/** Options count when they are inherited too, though not from Object.prototype. */
function optionsIn(object: object): [string, unknown][] {
  const options: [string, unknown][] = [];
  for (const key in object)
    if (Object.hasOwn(object, key) || !(key in Object.prototype)) options.push([key, Reflect.get(object, key)]);
  return options;
}

function unpack(value: unknown): unknown {
  if (!isObject(value) || value instanceof ArrayBuffer) return value;
  if (value instanceof Uint8Array) return toBuffer(value as Uint8Array<ArrayBuffer>);
  if (Array.isArray(value)) return value.map(unpack);
  if (typeof (value as Partial<Handle>).$handle !== "number") {
    return Object.fromEntries(Object.entries(value).map(([key, entry]) => [key, unpack(entry)]));
  }
  const { $handle, type, properties } = value as Handle;
  return standIn(type, { $handle, properties: unpack(properties) as object });
}

function standIn(type: string, handle: Omit<Handle, "type">): object {
  if (!prototypes.has(type)) makeClass?.(type as HostObjectType);
  const object = Object.create(prototypes.get(type) ?? null) as object;
  handles.set(object, handle);
  return object;
}

const propertiesOf = (object: object): object => handles.get(object)?.properties ?? {};

const packAll = (args: unknown[]): unknown[] => args.map(pack);

/** V8 keeps this as a hash table. For `{}` it would make a hidden class for each property, in each new context. */
const newTable = <Value>(): Record<string, Value> =>
  Object.setPrototypeOf(Object.create(null), Object.prototype) as Record<string, Value>;

function functionsOf<Made extends RemoteFunction>(names: string[], make: (name: string) => Made): Record<string, Made> {
  const functions = newTable<Made>();
  for (const name of names) functions[name] = make(name);
  return functions;
}

/** Functions that are quick enough for the runner's main thread. */
export function quickFunctions(module: string, names: string[]): Record<string, RemoteFunction> {
  return functionsOf(
    names,
    (name) =>
      (...args) =>
        unpack(callHost(`${module}.${name}`, ...packAll(args))),
  );
}

/** Functions that return a promise. */
export function asyncFunctions(
  module: string,
  names: string[],
): Record<string, (...args: unknown[]) => Promise<unknown>> {
  return functionsOf(
    names,
    (name) =>
      async (...args) =>
        unpack(await requestHost(`${module}.${name}`, ...packAll(args))),
  );
}

/** Node's slow functions, each as `name`, which takes a callback or else waits, and as `nameSync`. */
export function slowFunctions(module: string, names: string[]): Record<string, RemoteFunction> {
  const functions = newTable<RemoteFunction>();
  for (const name of names) {
    const operation = `${module}.${name}`;
    const sync: RemoteFunction = (...args) => unpack(blockOnHost(operation, ...packAll(args)));
    functions[`${name}Sync`] = sync;
    functions[name] = (...args) => {
      const callback = args.at(-1);
      if (typeof callback !== "function") return sync(...args);
      requestHost(operation, ...packAll(args.slice(0, -1))).then(
        (value) => invokeCallback(callback as RemoteFunction, null, unpack(value)),
        (error) => invokeCallback(callback as RemoteFunction, error),
      );
      return undefined;
    };
  }
  return functions;
}

/** The class of one type of host object. A method that returns nothing on the host can be chained here. */
export function remoteClass(type: HostObjectType): new () => object {
  const Remote = class {
    constructor() {
      throw new TypeError(`${type} objects cannot be constructed directly.`);
    }
  };
  Object.defineProperty(Remote, "name", { value: type });
  const properties = HOST_PROPERTIES[type];
  if (properties) {
    defineGetters(Remote.prototype, properties, (object, name) => Reflect.get(propertiesOf(object), name));
    // These never change, so a copy can stand for the same object.
    defineInterface(Remote, { show: propertiesOf, clone: (object) => standIn(type, handles.get(object) as Handle) });
  } else Object.defineProperty(Remote.prototype, Symbol.toStringTag, { value: type });
  for (const method of HOST_OBJECTS[type]) {
    const value = function (this: object, ...args: unknown[]): unknown {
      return unpack(callHost("object.call", pack(this), method, packAll(args))) ?? this;
    };
    Object.defineProperty(Remote.prototype, method, { value, writable: true, configurable: true });
  }
  prototypes.set(type, Remote.prototype);
  return Remote;
}
