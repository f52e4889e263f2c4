import { StartError } from "@fnq/settings/start-error";
import { Redis, type RedisOptions } from "ioredis";

/** A `redis://` or `rediss://` URL, or a Unix socket. */
export type RedisTarget = { url: string } | { socket: string };

/**
 * A caller should hear at once that Redis is away, so the API's commands fail fast. A worker holds
 * outcomes that must not be lost, so its commands wait, and are sent again after a cut.
 */
export type Patience = "fail fast" | "wait";

/** Errors that trying again will not mend. */
const MISCONFIGURED =
  /^(?:WRONGPASS|NOAUTH|NOPERM|ERR (?:AUTH|DB index|invalid password))|certificate|wrong version number/i;

export function connect(target: RedisTarget, patience: Patience): Redis {
  const options = {
    protocol: 2,
    lazyConnect: true,
    retryStrategy: (tries: number) => Math.min(tries * 50, 500),
    ...(patience === "wait" ? { maxRetriesPerRequest: null } : { maxRetriesPerRequest: 0, enableOfflineQueue: false }),
  } satisfies RedisOptions;
  const redis = "url" in target ? new Redis(target.url, options) : new Redis({ ...options, path: target.socket });
  // Whoever needs the connection hears of its faults from their own commands.
  return redis.on("error", () => {});
}

/** Connects, and waits for as long as Redis is merely away. Throws a {@link StartError} when it turns us down. */
export function whenReady(redis: Redis): Promise<void> {
  // It goes on trying by itself.
  redis.connect().catch(() => {});
  return new Promise((resolve, reject) => {
    const onError = ({ message }: Error): void => {
      if (MISCONFIGURED.test(message))
        reject(new StartError(`Redis refused the connection; check REDIS_URL: ${message.trim()}`));
    };
    redis.on("error", onError).once("ready", () => {
      redis.off("error", onError);
      resolve();
    });
  });
}

/** Resolves to a reader of what Redis says about itself. Hosted services often forbid CONFIG, but not INFO. */
export async function readInfo(redis: Redis, section = "default"): Promise<(name: string) => string | undefined> {
  const info = await redis.info(section);
  return (name) => new RegExp(`^${name}:(.*)$`, "m").exec(info)?.[1];
}

/** Throws a {@link StartError} for a Redis on which the guarantees would not hold. */
export async function checkServer(redis: Redis): Promise<void> {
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
}
