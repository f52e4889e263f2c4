import { QUICK_FUNCTIONS, SLOW_FUNCTIONS } from "@fnq/engine";
import { type BufferSource, viewBytes } from "../isolate/bytes.ts";
import { callHost, invokeCallback } from "../isolate/host.ts";
import { defineLazyProperty } from "../isolate/lazy.ts";
import { asyncFunctions, quickFunctions, type RemoteFunction, slowFunctions } from "../isolate/remote.ts";
import * as web from "../web/crypto.ts" with { lazy: "true" };
import { CRYPTO_CLASSES, cryptoClass } from "./crypto-classes.ts";

/** Adds Node's callback form to a function that is quick anyway. */
function withCallback(quick: RemoteFunction): RemoteFunction {
  return (...args) => {
    const callback = args.at(-1);
    if (typeof callback !== "function") return quick(...args);
    const value = quick(...args.slice(0, -1));
    void Promise.resolve().then(() => invokeCallback(callback as RemoteFunction, null, value));
    return undefined;
  };
}

function randomFillSync<Target extends BufferSource>(target: Target, offset = 0, size?: number): Target {
  const unit = "BYTES_PER_ELEMENT" in target ? Number(target.BYTES_PER_ELEMENT) : 1;
  const bytes = viewBytes(target).subarray(offset * unit, size === undefined ? undefined : (offset + size) * unit);
  bytes.set(callHost<Uint8Array>("random.randomBytes", bytes.length));
  return target;
}

const random = Object.fromEntries(
  Object.entries({
    ...quickFunctions("random", ["randomBytes", "randomInt"]),
    randomFill: randomFillSync as RemoteFunction,
  }).map(([name, quick]) => [name, withCallback(quick)]),
);
const slow = slowFunctions("crypto", SLOW_FUNCTIONS.crypto);
delete slow.signSync;
delete slow.verifySync;
const quick = quickFunctions("crypto", QUICK_FUNCTIONS.crypto);

// Node gives a key pair to a callback as two arguments, and to a promise as an object.
const generateKeyPair = Object.assign(
  (...args: unknown[]) => {
    const callback = args.pop();
    if (typeof callback !== "function") throw new TypeError("The callback must be a function.");
    slow.generateKeyPair?.(args[0], args[1], (error: unknown, pair?: Record<string, unknown>) =>
      callback(error, pair?.publicKey, pair?.privateKey),
    );
  },
  { [Symbol.for("nodejs.util.promisify.custom")]: asyncFunctions("crypto", ["generateKeyPair"]).generateKeyPair },
);

/** Node's `crypto` module and the web's `crypto` object, in one. */
export const crypto: object = Object.assign(quick, slow, random, {
  generateKeyPair,
  randomFillSync,
  constants: {
    RSA_PKCS1_PADDING: 1,
    RSA_NO_PADDING: 3,
    RSA_PKCS1_OAEP_PADDING: 4,
    RSA_X931_PADDING: 5,
    RSA_PKCS1_PSS_PADDING: 6,
    RSA_PSS_SALTLEN_DIGEST: -1,
    RSA_PSS_SALTLEN_MAX_SIGN: -2,
    RSA_PSS_SALTLEN_AUTO: -2,
  },
});

// Making the classes would be most of the module's cost, and code uses one or two of them.
const LAZY_MEMBERS = {
  CryptoKey: (): unknown => web.CryptoKey,
  subtle: (): unknown => web.webcrypto.subtle,
  getRandomValues: (): unknown => web.webcrypto.getRandomValues,
  webcrypto: (): unknown => web.webcrypto,
};
for (const [name, make] of Object.entries(LAZY_MEMBERS)) defineLazyProperty(crypto, name, make, true);
for (const type of CRYPTO_CLASSES) defineLazyProperty(crypto, type, () => cryptoClass(type), true);
