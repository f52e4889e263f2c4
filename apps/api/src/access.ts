import { hash, timingSafeEqual } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { Refusal, type Settings, StartError } from "@fnq/protocol";

/** The one caller of an API that has no keys. */
const ANONYMOUS = "";

const LOOPBACK = String.raw`localhost|127(?:\.\d{1,3}){3}`;
const LOOPBACK_ADDRESS = new RegExp(`^(?:${LOOPBACK}|::1)$`, "i");
const LOOPBACK_HOST = new RegExp(String.raw`^(?:${LOOPBACK}|\[::1\])(?::\d+)?$`, "i");

const digest = (key: string): Buffer => hash("sha256", key, "buffer");

export const bearerToken = ({ authorization = "" }: IncomingHttpHeaders): string | undefined =>
  /^bearer +(\S+)$/i.exec(authorization)?.[1];

/** Decides who may use the API. With keys, whoever holds one; without, programs on this machine. */
export class Access {
  readonly #keys: { caller: string; digest: Buffer }[] | undefined;

  constructor({ API_KEYS, HOST }: Settings) {
    if (!API_KEYS && !LOOPBACK_ADDRESS.test(HOST)) {
      throw new StartError(`HOST is ${HOST}, so others could run code here. Set API_KEYS, or leave HOST on loopback.`);
    }
    this.#keys = API_KEYS?.map(({ caller, key }) => ({ caller, digest: digest(key) }));
  }

  /** Without keys, a web page could use its visitor's browser to get here, directly or by rebinding its own name. */
  checkOrigin({ host = "", origin }: IncomingHttpHeaders): void {
    if (this.#keys) return;
    if (!LOOPBACK_HOST.test(host))
      throw new Refusal("forbidden", "The Host header must be a loopback address, unless API_KEYS is set.");
    if (origin !== undefined && origin !== `http://${host}`) {
      throw new Refusal("forbidden", "A request from another Origin is refused, unless API_KEYS is set.");
    }
  }

  /** The caller that a request's key belongs to. */
  caller(headers: IncomingHttpHeaders): string {
    if (!this.#keys) return ANONYMOUS;
    // Digests have one length, and every key is compared, so the time taken says nothing about any of them.
    const given = digest(bearerToken(headers) ?? "");
    const [match] = this.#keys.filter((key) => timingSafeEqual(key.digest, given));
    if (!match) throw new Refusal("unauthorized", "The Authorization header must be Bearer and a key from API_KEYS.");
    return match.caller;
  }
}
