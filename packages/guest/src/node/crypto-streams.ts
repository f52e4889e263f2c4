// In Node, hashes, signers and ciphers are streams. That library is slow to load and they are rarely used so, so here
// each becomes a stream when something first treats it as one.
import type { Transform, TransformCallback } from "node:stream";
import type { RemoteFunction } from "../isolate/remote.ts";
import * as node from "./stream.ts" with { lazy: "true" };

type CryptoObject = Transform & Partial<Record<"update" | "digest" | "final", RemoteFunction>>;

const STREAM_MEMBERS = ["write", "end", "read", "on", "once", "addListener", "pipe", "setEncoding", "toArray"];

function attempt(done: TransformCallback, work: () => unknown): void {
  let output: unknown;
  try {
    output = work();
  } catch (error) {
    return done(error as Error);
  }
  done(null, output instanceof Uint8Array ? output : undefined);
}

function becomeStream(object: CryptoObject, prototype: object): void {
  const { Transform } = node.stream;
  const methods = Object.getOwnPropertyNames(prototype).filter((name) => !STREAM_MEMBERS.includes(name));
  const kept = Object.fromEntries(methods.map((name) => [name, Reflect.get(prototype, name)]));
  Object.setPrototypeOf(object, Object.setPrototypeOf(kept, Transform.prototype) as object);
  Reflect.apply(Transform, object, []);
  object._transform = (chunk, _encoding, done) => attempt(done, () => object.update?.(chunk));
  object._flush = (done) => attempt(done, () => (object.digest ?? object.final)?.call(object));
}

/** The base of those classes. Each member of a stream that a class lacks is a getter here. */
export const streamOnDemand: object = {};

for (const name of [...STREAM_MEMBERS, Symbol.asyncIterator]) {
  Object.defineProperty(streamOnDemand, name, {
    configurable: true,
    get(this: CryptoObject): unknown {
      const prototype = Object.getPrototypeOf(this) as object;
      const isInstance = Object.getPrototypeOf(prototype) === streamOnDemand;
      if (!isInstance) return undefined;
      becomeStream(this, prototype);
      return Reflect.get(this, name);
    },
  });
}
