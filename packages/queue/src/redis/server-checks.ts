// What fnq needs of Redis, and the words in which an operator hears that it is lacking.
import { StartError } from "@fnq/settings/start-error";
import type { Redis } from "ioredis";

/** Errors that trying again will not mend. */
const MISCONFIGURED =
  /^(?:WRONGPASS|NOAUTH|ERR (?:AUTH|DB index|SELECT|invalid password))|certificate|wrong version number|No such master/i;
const NOT_PERMITTED = /NOPERM|ACL failure|can't run this command|can't access at least one/;

/** The {@link StartError} for an error that the operator has to put right. Undefined if Redis may merely be away. */
export function asStartError(error: unknown): StartError | undefined {
  if (error instanceof StartError) return error;
  const { message, lastNodeError } = error as Error & { lastNodeError?: Error };
  const said = (lastNodeError?.message ?? message).replace(/\s*script: .*/s, "").trim();
  if (MISCONFIGURED.test(said)) return new StartError(`Redis refused the connection; check REDIS_URL: ${said}`);
  if (NOT_PERMITTED.test(said))
    return new StartError(
      `The user in REDIS_URL lacks a permission (docs/redis.md has the ACL that fnq needs): ${said}`,
    );
  if (/unknown command|undeclared key/i.test(said))
    return new StartError(`The server at REDIS_URL cannot do what fnq needs (see docs/redis.md): ${said}`);
  return undefined;
}

/** Resolves to a reader of what Redis says about itself. Hosted services often forbid CONFIG, but not INFO. */
export async function readInfo(redis: Redis, section = "default"): Promise<(name: string) => string | undefined> {
  const info = await redis.info(section);
  return (name) => new RegExp(`^${name}:(.*)$`, "m").exec(info)?.[1];
}

/** Throws a {@link StartError} for a Redis on which the guarantees would not hold. */
export async function checkServer(redis: Redis): Promise<{ isCluster: boolean }> {
  const field = await readInfo(redis);
  const policy = field("maxmemory_policy") ?? "noeviction";
  if (policy !== "noeviction") {
    throw new StartError(
      `Redis may evict keys, which would lose runs: its maxmemory-policy is ${policy}. Set it to noeviction.`,
    );
  }
  const version = field("redis_version") ?? "7";
  if (parseInt(version, 10) < 7)
    throw new StartError(`The Redis at REDIS_URL is version ${version}, and fnq needs 7 or later.`);
  if (field("redis_mode") === "sentinel")
    throw new StartError("REDIS_URL names a Sentinel. Write it as redis+sentinel://host:port/NAME.");
  return { isCluster: field("cluster_enabled") === "1" };
}
