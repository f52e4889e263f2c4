// The Web Crypto API. The host's own does the work, and keeps the keys.
import { SUBTLE_FUNCTIONS } from "@fnq/engine";
import { viewBytes } from "../isolate/bytes.ts";
import { callHost } from "../isolate/host.ts";
import { asyncFunctions, remoteClass } from "../isolate/remote.ts";
import * as domException from "./dom-exception.ts" with { lazy: "true" };
import { defineInterface } from "./webidl.ts";

/** Loads the class of this API's errors, for a context that can load nothing once it is frozen. */
export const loadErrorClass = (): object => domException.DOMException;

export const CryptoKey = remoteClass("CryptoKey");

export class SubtleCrypto {
  static {
    for (const [name, call] of Object.entries(asyncFunctions("subtle", SUBTLE_FUNCTIONS))) {
      const value = (...args: unknown[]): Promise<unknown> =>
        call(...args).catch((error: Error) => Promise.reject(domException.restoreDomException(error)));
      Object.defineProperty(this.prototype, name, { value, writable: true, configurable: true, enumerable: true });
    }
    defineInterface(this);
  }
}

const subtle = new SubtleCrypto();

export class Crypto {
  static {
    defineInterface(this);
  }

  get subtle(): SubtleCrypto {
    return subtle;
  }

  getRandomValues<Target extends ArrayBufferView>(target: Target): Target {
    const bytes = viewBytes(target);
    if (!/int/i.test(String(Reflect.get(target, Symbol.toStringTag)))) {
      throw new domException.DOMException("getRandomValues takes a typed array of integers.", "TypeMismatchError");
    }
    bytes.set(callHost<Uint8Array>("random.randomBytes", bytes.length));
    return target;
  }

  randomUUID(): string {
    return callHost("crypto.randomUUID");
  }
}

export const webcrypto = new Crypto();
