import type { HostObjectType } from "@fnq/engine";
import { unpolluted } from "../isolate/lazy.ts";
import { makeClassesWith, remoteClass, type RemoteFunction } from "../isolate/remote.ts";
import { streamOnDemand } from "./crypto-streams.ts";

/** These are often just written to, which needs no stream. */
const WRITTEN_TO: HostObjectType[] = ["Hash", "Hmac", "Sign", "Verify"];
const STREAMS: HostObjectType[] = [...WRITTEN_TO, "Cipheriv", "Decipheriv"];
export const CRYPTO_CLASSES: HostObjectType[] = [...STREAMS, "ECDH", "KeyObject"];

const made: Partial<Record<HostObjectType, Function>> = Object.create(null);

function makeClass(type: HostObjectType): Function {
  const Class = remoteClass(type);
  const prototype = Class.prototype as Record<string, unknown>;
  const methods: ThisType<Record<"update", RemoteFunction>> & Record<string, RemoteFunction> = {
    write(...args) {
      return Boolean(this.update(...args));
    },
    end(...args) {
      return args.length > 0 ? this.update(...args) : this;
    },
  };
  if (WRITTEN_TO.includes(type)) Object.assign(prototype, methods, prototype.digest && { read: prototype.digest });
  if (STREAMS.includes(type)) Object.setPrototypeOf(prototype, streamOnDemand);
  return Class;
}

/** One of the classes of Node's `crypto`. It is made when it is first named, or the host first sends one of its objects. */
export const cryptoClass = (type: HostObjectType): Function => (made[type] ??= unpolluted(() => makeClass(type)));

makeClassesWith(cryptoClass);
