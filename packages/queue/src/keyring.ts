import {
  createCipheriv,
  createDecipheriv,
  createHmac,
  createSecretKey,
  hkdfSync,
  type KeyObject,
  randomBytes,
} from "node:crypto";
import type { Credentials } from "@fnq/engine";
import { parseJson } from "@fnq/json";
import { isConcealed } from "@fnq/requests";
import { LRUCache } from "lru-cache";

const CIPHER = "aes-256-gcm";
const TAG_BYTES = 16;
const VERSION = "1";
/** Larger credentials are seldom sent twice, and looking them up would copy them. */
const MAX_CACHED_CHARS = 65_536;

const derive = (key: string, salt: string, purpose: string, bytes: number): Buffer =>
  Buffer.from(hkdfSync("sha256", Buffer.from(key, "hex"), salt, `fnq ${purpose}`, bytes));

/** The caches hold secrets in the clear, so their entries last only a few seconds. */
const recent = <Value extends {}>(): LRUCache<string, Value> =>
  new LRUCache({ maxSize: 4_000_000, sizeCalculation: (_, key) => key.length + 500, ttl: 5000, ttlAutopurge: true });

function remember<Value extends {}>(cache: LRUCache<string, Value>, key: string, value: Value): Value {
  cache.set(key, value);
  return value;
}

/** The credentials were encrypted with a key that this process does not have. */
export class UnknownKeyError extends Error {}

/**
 * Encrypts credentials for Redis, as `version.keyId.salt.nonce.data`. Each process derives a key of its
 * own and counts its nonces: random nonces under one key are safe for 2^32 runs, which is days for a fleet.
 */
export class Keyring {
  readonly #keys: Map<string, string>;
  readonly #derived = new LRUCache<string, KeyObject>({ max: 1000 });
  // A tenant's runs mostly carry the same credentials, and setting up a cipher costs a tenth of a small run.
  readonly #sealed = recent<string>();
  readonly #opened = recent<Credentials>();
  readonly #keyId: string;
  readonly #fingerprintKeys: Buffer[];
  readonly #salt = randomBytes(16).toString("base64url");
  #count = 0;

  /** The first key encrypts. All of them decrypt. */
  constructor(keys: string[]) {
    this.#keys = new Map(keys.map((key) => [derive(key, "", "key id", 6).toString("base64url"), key]));
    [this.#keyId = ""] = this.#keys.keys();
    this.#fingerprintKeys = keys.map((key) => derive(key, "", "fingerprint", 32));
  }

  /**
   * A request's hash covers its credentials, so whoever read it in Redis could test guesses at them. This keys it, once
   * under each key. The first is stored, and any of them matches, which sees a request through a rotation.
   */
  fingerprints(hash: string): string[] {
    return this.#fingerprintKeys.map((key) => createHmac("sha256", key).update(hash).digest("base64url"));
  }

  /** The result opens only for the same tenant, so it cannot be moved to another's record. */
  seal(credentials: Credentials, tenant: string): string {
    if (!credentials.apis && !isConcealed(credentials) && Object.keys(credentials.env).length === 0) return "";
    const text = JSON.stringify(credentials);
    if (text.length > MAX_CACHED_CHARS || isConcealed(credentials)) return this.#encrypt(text, tenant);
    const key = `${tenant} ${text}`;
    return this.#sealed.get(key) ?? remember(this.#sealed, key, this.#encrypt(text, tenant));
  }

  /** Runs may share the result, so it must not be changed. */
  open(sealed: string, tenant: string): Credentials {
    if (!sealed) return { env: {} };
    if (sealed.length > MAX_CACHED_CHARS) return parseJson(this.#decrypt(sealed, tenant)) as Credentials;
    const key = `${tenant} ${sealed}`;
    return (
      this.#opened.get(key) ?? remember(this.#opened, key, parseJson(this.#decrypt(sealed, tenant)) as Credentials)
    );
  }

  #encrypt(text: string, tenant: string): string {
    const nonce = (++this.#count).toString(36).padStart(12, "0");
    const cipher = createCipheriv(CIPHER, this.#key(this.#keyId, this.#salt), nonce).setAAD(Buffer.from(tenant));
    const data = Buffer.concat([cipher.update(text), cipher.final(), cipher.getAuthTag()]);
    return `${VERSION}.${this.#keyId}.${this.#salt}.${nonce}.${data.toString("base64")}`;
  }

  #decrypt(sealed: string, tenant: string): string {
    const [, keyId = "", salt = "", nonce = "", text = ""] = sealed.split(".");
    const data = Buffer.from(text, "base64");
    const decipher = createDecipheriv(CIPHER, this.#key(keyId, salt), nonce, { authTagLength: TAG_BYTES });
    decipher.setAAD(Buffer.from(tenant)).setAuthTag(data.subarray(-TAG_BYTES));
    return Buffer.concat([decipher.update(data.subarray(0, -TAG_BYTES)), decipher.final()]).toString();
  }

  #key(keyId: string, salt: string): KeyObject {
    const name = keyId + salt;
    let derived = this.#derived.get(name);
    if (!derived) {
      const key = this.#keys.get(keyId);
      if (!key) throw new UnknownKeyError("it was encrypted with a key that is not in this worker's ENCRYPTION_KEY");
      derived = createSecretKey(derive(key, salt, "credentials", 32));
      this.#derived.set(name, derived);
    }
    return derived;
  }
}
