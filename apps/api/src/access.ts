import { hash, timingSafeEqual } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { Refusal } from "@fnq/protocol";
import type { Settings } from "@fnq/settings";
import { StartError } from "@fnq/settings/start-error";
import { jwtVerify } from "jose";

/** The one caller of an API that has no keys. */
const ANONYMOUS = "";

/** Whoever holds a token is this caller. So is a key of this name, which can then cancel their workflows. */
const TOKEN_ISSUER = "sim-internal";
const TOKEN_RULES = { issuer: TOKEN_ISSUER, audience: "sim-api", algorithms: ["HS256"], clockTolerance: 5 };

const LOOPBACK = String.raw`localhost|127(?:\.\d{1,3}){3}`;
const LOOPBACK_ADDRESS = new RegExp(`^(?:${LOOPBACK}|::1)$`, "i");
const LOOPBACK_HOST = new RegExp(String.raw`^(?:${LOOPBACK}|\[::1\])(?::\d+)?$`, "i");

const digest = (key: string): Buffer => hash("sha256", key, "buffer");

const bearerToken = ({ authorization = "" }: IncomingHttpHeaders): string | undefined =>
  /^bearer +(\S+)$/i.exec(authorization)?.[1];

/** Decides who may use the API. With keys, whoever holds one; without, programs on this machine. */
export class Access {
  readonly #keys: { caller: string; digest: Buffer }[] | undefined;
  readonly #tokenSecret: Uint8Array | undefined;

  constructor({ API_KEYS, HOST, INTERNAL_API_SECRET }: Settings) {
    if (!API_KEYS && !LOOPBACK_ADDRESS.test(HOST)) {
      throw new StartError(`HOST is ${HOST}, so others could run code here. Set API_KEYS, or leave HOST on loopback.`);
    }
    this.#keys = API_KEYS?.map(({ caller, key }) => ({ caller, digest: digest(key) }));
    this.#tokenSecret = INTERNAL_API_SECRET ? Buffer.from(INTERNAL_API_SECRET) : undefined;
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
    const caller = this.#keyHolder(headers);
    if (caller) return caller;
    throw new Refusal("unauthorized", "The Authorization header must be Bearer and a key from API_KEYS.");
  }

  /** Like {@link caller}, for the route that also takes the tokens which existing executors sign. */
  async simCaller(headers: IncomingHttpHeaders): Promise<string> {
    if (!this.#tokenSecret) return this.caller(headers);
    const caller = this.#keyHolder(headers);
    if (caller) return caller;
    try {
      await jwtVerify(bearerToken(headers) ?? "", this.#tokenSecret, TOKEN_RULES);
      return TOKEN_ISSUER;
    } catch (error) {
      const wanted = "Bearer and a key from API_KEYS or a token signed with INTERNAL_API_SECRET";
      throw new Refusal("unauthorized", `The Authorization header must be ${wanted} (${(error as Error).message}).`);
    }
  }

  #keyHolder(headers: IncomingHttpHeaders): string | undefined {
    // Digests have one length, and every key is compared, so the time taken says nothing about any of them.
    const given = digest(bearerToken(headers) ?? "");
    return this.#keys?.filter((key) => timingSafeEqual(key.digest, given))[0]?.caller;
  }
}
