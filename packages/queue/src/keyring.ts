import { createCipheriv, createDecipheriv, createSecretKey, hkdfSync, type KeyObject, randomBytes } from "node:crypto";
import type { Credentials } from "@fnq/protocol";
import { LRUCache } from "lru-cache";
import { VERSION } from "./record.ts";

const CIPHER = "aes-256-gcm";
const TAG_BYTES = 16;

const derive = (key: string, salt: string, purpose: string, bytes: number): Buffer =>
  Buffer.from(hkdfSync("sha256", Buffer.from(key, "hex"), salt, `fnq ${purpose}`, bytes));

/**
 * Encrypts credentials for Redis, as `version.keyId.salt.nonce.data`. Each process derives a key of its
 * own and counts its nonces: random nonces under one key are safe for 2^32 runs, which is days for a fleet.
 */
export class Keyring {
  readonly #keys: Map<string, string>;
  readonly #derived = new LRUCache<string, KeyObject>({ max: 1000 });
  readonly #keyId: string;
  readonly #salt = randomBytes(16).toString("base64url");
  #count = 0;

  /** The first key encrypts. All of them decrypt. */
  constructor(keys: string[]) {
    this.#keys = new Map(keys.map((key) => [derive(key, "", "key id", 6).toString("base64url"), key]));
    [this.#keyId = ""] = this.#keys.keys();
  }

  /** The result opens only for the same `owner`, so it cannot be moved to another record. */
  seal(credentials: Credentials, owner: string): string {
    if (!credentials.apis && Object.keys(credentials.env).length === 0) return "";
    const nonce = (++this.#count).toString(36).padStart(12, "0");
    const cipher = createCipheriv(CIPHER, this.#key(this.#keyId, this.#salt), nonce).setAAD(Buffer.from(owner));
    const data = Buffer.concat([cipher.update(JSON.stringify(credentials)), cipher.final(), cipher.getAuthTag()]);
    return `${VERSION}.${this.#keyId}.${this.#salt}.${nonce}.${data.toString("base64")}`;
  }

  open(sealed: string, owner: string): Credentials {
    if (!sealed) return { env: {} };
    const [, keyId = "", salt = "", nonce = "", text = ""] = sealed.split(".");
    const data = Buffer.from(text, "base64");
    const decipher = createDecipheriv(CIPHER, this.#key(keyId, salt), nonce, { authTagLength: TAG_BYTES });
    decipher.setAAD(Buffer.from(owner)).setAuthTag(data.subarray(-TAG_BYTES));
    return JSON.parse(
      Buffer.concat([decipher.update(data.subarray(0, -TAG_BYTES)), decipher.final()]).toString(),
    ) as Credentials;
  }

  #key(keyId: string, salt: string): KeyObject {
    const name = keyId + salt;
    let derived = this.#derived.get(name);
    if (!derived) {
      const key = this.#keys.get(keyId);
      if (!key) throw new Error("it was encrypted with a key that is not in this worker's ENCRYPTION_KEY");
      derived = createSecretKey(derive(key, salt, "credentials", 32));
      this.#derived.set(name, derived);
    }
    return derived;
  }
}
