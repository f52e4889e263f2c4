// What a process agrees with Redis before it uses it: the format of the records, and the number of partitions.
import { setTimeout as sleep } from "node:timers/promises";
import { StartError } from "@fnq/settings/start-error";
import type { Keyring } from "./keyring.ts";
import { Keys } from "./keys.ts";
import type { ScriptReply } from "./partition.ts";
import { VERSION } from "./record.ts";
import { type Client, primaryOf } from "./redis/connector.ts";
import { type Argument, callScript, type Script } from "./redis/scripts.ts";

const CLUSTER_PARTITIONS = 16;
/** A process of version 1 that has just stopped looks alive for up to 2.5 s. */
const IN_USE_TRIES = 16;

export interface DeploymentOptions {
  namespace: string;
  /** `REDIS_PARTITIONS`. */
  partitions: number | undefined;
  keyring: Keyring;
  workflowTtlMs: number;
}

/** Converts what format version 1 stored: one step of lua/migrate-v1.lua, over every key. */
async function migrate(redis: Client, keys: Keys, step: string, options: DeploymentOptions): Promise<void> {
  const run = (names: Argument[]): Promise<unknown> =>
    callScript(redis, "migrate-v1", keys.declared, [step, options.workflowTtlMs, ...names]);
  // Version 1 stored a plain hash of the request, credentials and all.
  const newFingerprint = async (key: string): Promise<string> => {
    const hash = step === "2" && key.startsWith(keys.idempotency("")) && (await redis.hget(key, "fingerprint"));
    return (hash && options.keyring.fingerprints(hash)[0]) || "";
  };
  const server = primaryOf(redis, keys.slot);
  if (!server) throw new Error("The shard that holds the namespace is not known.");
  for await (const found of server.scanStream({ match: `${keys.prefix}*`, count: 200 }) as AsyncIterable<string[]>) {
    const names = await Promise.all(
      found.map(async (key) => [key.slice(keys.prefix.length), await newFingerprint(key)]),
    );
    if (names.length > 0) await run(names.flat());
  }
  await run([]);
}

/** Resolves to the number of partitions. Throws a {@link StartError} if this process must not use this Redis. */
export async function joinDeployment(redis: Client, options: DeploymentOptions): Promise<number> {
  const { namespace, partitions: asked } = options;
  const keys = new Keys(namespace);
  const ask = async (script: Script, args: Argument[]): Promise<string[]> =>
    (await callScript<Promise<ScriptReply<string>>>(redis, script, keys.declared, args))[0].split(" ");

  for (let tries = 0; tries < IN_USE_TRIES;) {
    const [state, detail = "", count] = await ask("deployment", [asked ?? (redis.isCluster ? CLUSTER_PARTITIONS : 1)]);
    if (state === "migrating") await migrate(redis, keys, detail, options);
    else if (state === "in-use") await sleep(250, tries++);
    else if (detail !== VERSION) {
      throw new StartError(`Redis holds format version ${detail}, from a later release of fnq. Upgrade this process.`);
    } else if (asked !== undefined && asked !== Number(count)) {
      throw new StartError(
        `REDIS_PARTITIONS is ${asked}, but the namespace "${namespace}" has ${count}. docs/redis.md says how to change it.`,
      );
    } else return Number(count);
  }
  throw new StartError(
    "A process of fnq 0.1 is using this Redis, and would damage what this release stores. Stop them all first; see the changelog.",
  );
}
