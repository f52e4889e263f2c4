import crypto from "node:crypto";
import { HOST_OBJECTS, HOST_PROPERTIES, type HostObjectType } from "@fnq/engine";
import type { Handle } from "@fnq/guest/channel";
import { MiB } from "@fnq/protocol";
import { LRUCache } from "lru-cache";
import { ownBytes } from "./own-bytes.ts";

// Host objects live outside the isolate's memory limit, and the host never hears when the guest has dropped one. So each
// run has a fixed room for them, and the one that has been unused for longest gives way.
const ROOM_BYTES = 32 * MiB;
/** The least that an object is charged. The room holds 20,000 of these. */
const OBJECT_BYTES = Math.floor(ROOM_BYTES / 20_000);

const CLASSES = { ...crypto, CryptoKey, TextDecoder } as unknown as Record<HostObjectType, Function>;
const TYPES = Object.keys(HOST_OBJECTS) as HostObjectType[];

const mapValues = (object: object, map: (value: unknown) => unknown): object =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, map(value)]));

function sizeOf(value: unknown): number {
  if (typeof value === "string") return value.length;
  if (typeof value !== "object" || value === null) return 0;
  if (value instanceof Uint8Array) return value.length;
  return Object.values(value).reduce((sum: number, part) => sum + sizeOf(part), 0);
}

/** How large the arguments were that an object was made from. A key or an HMAC keeps about as much. */
const madeFromBytes = new WeakMap<object, number>();

/** Wraps a function that may make a host object, so that the object is charged for what it was given. */
export function measured<Args extends unknown[]>(make: (...args: Args) => unknown): (...args: Args) => unknown {
  return (...args) => {
    const note = (made: unknown): unknown => {
      if (typeof made === "object" && made !== null) madeFromBytes.set(made, sizeOf(args));
      return made;
    };
    const result = make(...args);
    return result instanceof Promise ? result.then(note) : note(result);
  };
}

function chargeFor(object: object): number {
  const key = object instanceof CryptoKey ? crypto.KeyObject.from(object) : object;
  const secretBytes = key instanceof crypto.KeyObject ? (key.symmetricKeySize ?? 0) : 0;
  return Math.min(Math.max(OBJECT_BYTES, secretBytes, madeFromBytes.get(object) ?? 0), ROOM_BYTES);
}

interface Kept {
  type: HostObjectType;
  object: object;
}

/** The host objects of one run, which its guest knows by number. */
export class Handles {
  /** Made with the first object, which most runs never have. */
  #objects: LRUCache<number, Kept> | undefined;
  #lastId = 0;

  /** A guest's value, with each handle replaced by its object. */
  fromGuest(value: unknown): unknown {
    if (typeof value !== "object" || value === null || value instanceof Uint8Array || value instanceof Date)
      return value;
    if (Array.isArray(value)) return value.map((entry) => this.fromGuest(entry));
    return "$handle" in value ? this.#find(value.$handle).object : mapValues(value, (entry) => this.fromGuest(entry));
  }

  /** A host value as plain data. */
  toGuest(value: unknown): unknown {
    if (typeof value === "function") return undefined;
    if (typeof value !== "object" || value === null || value instanceof ArrayBuffer) return value;
    if (value instanceof Uint8Array) return ownBytes(value);
    if (Array.isArray(value)) return value.map((entry) => this.toGuest(entry));
    const type = TYPES.find((name) => value instanceof CLASSES[name]);
    return type ? this.#keep(type, value) : mapValues(value, (entry) => this.toGuest(entry));
  }

  callMethod(handle: unknown, method: unknown, args: unknown): unknown {
    const id = (Object(handle) as Partial<Handle>).$handle;
    const { type, object } = this.#find(id);
    if (!(HOST_OBJECTS[type] as unknown[]).includes(method))
      throw new TypeError(`A ${type} has no method ${String(method)}.`);
    const result: unknown = Reflect.apply(
      Reflect.get(object, method as string),
      object,
      this.fromGuest(args) as unknown[],
    );
    if (method === "digest") this.#objects?.delete(id as number);
    return result === object ? undefined : this.toGuest(result);
  }

  #find(id: unknown): Kept {
    const found = this.#objects?.get(id as number);
    if (found) return found;
    throw new Error("This object is used up: its digest was taken, or newer ones (20,000, or 32 MB) have replaced it.");
  }

  #keep(type: HostObjectType, object: object): Handle {
    this.#objects ??= new LRUCache({ maxSize: ROOM_BYTES });
    this.#objects.set(++this.#lastId, { type, object }, { size: chargeFor(object) });
    const properties = (HOST_PROPERTIES[type] ?? []).map((name) => [name, this.toGuest(Reflect.get(object, name))]);
    return { $handle: this.#lastId, type, properties: Object.fromEntries(properties) as object };
  }
}
