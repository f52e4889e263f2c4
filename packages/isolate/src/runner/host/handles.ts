import crypto from "node:crypto";
import { HOST_OBJECTS } from "@fnq/engine";
import type { Handle } from "@fnq/guest/channel";
import { ownBytes } from "./own-bytes.ts";

/** They live outside the isolate's memory. The one unused for longest goes first. */
const MAX_OBJECTS = 20_000;

type ObjectType = keyof typeof HOST_OBJECTS;

const CLASSES = { ...crypto, CryptoKey, TextDecoder } as unknown as Record<ObjectType, Function>;
const TYPES = Object.keys(HOST_OBJECTS) as ObjectType[];
const PROPERTIES: Partial<Record<ObjectType, string[]>> = {
  KeyObject: ["type", "asymmetricKeyType", "asymmetricKeyDetails", "symmetricKeySize"],
  CryptoKey: ["type", "extractable", "algorithm", "usages"],
  TextDecoder: ["encoding"],
};

const mapValues = (object: object, map: (value: unknown) => unknown): object =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, map(value)]));

/** The host objects of one run, which its guest knows by number. */
export class Handles {
  readonly #objects = new Map<number, { type: ObjectType; object: object }>();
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
    if (method === "digest") this.#objects.delete(id as number);
    return result === object ? undefined : this.toGuest(result);
  }

  #find(id: unknown): { type: ObjectType; object: object } {
    const found = this.#objects.get(id as number);
    if (!found)
      throw new Error(`This object is used up: its digest was taken, or ${MAX_OBJECTS} newer ones replaced it.`);
    this.#objects.delete(id as number);
    this.#objects.set(id as number, found);
    return found;
  }

  #keep(type: ObjectType, object: object): Handle {
    const [oldest = 0] = this.#objects.keys();
    if (this.#objects.size >= MAX_OBJECTS) this.#objects.delete(oldest);
    this.#objects.set(++this.#lastId, { type, object });
    const properties = (PROPERTIES[type] ?? []).map((name) => [name, this.toGuest(Reflect.get(object, name))]);
    return { $handle: this.#lastId, type, properties: Object.fromEntries(properties) as object };
  }
}
