import type { Redis } from "ioredis";

/** Each key's type and contents. A hash or a sorted set is a flat list of pairs. */
export type Dump = Record<
  string,
  { type: "hash" | "zset" | "set" | "list" | "string"; items: string[]; ttlMs?: number }
>;

const DUMP = `
  local READ = { hash = { "HGETALL" }, zset = { "ZRANGE", 0, -1, "WITHSCORES" }, set = { "SMEMBERS" }, list = { "LRANGE", 0, -1 }, string = { "MGET" } }
  local dump = {}
  for _, key in ipairs(redis.call("KEYS", ARGV[1])) do
    local type = redis.call("TYPE", key).ok
    if READ[type] then dump[key] = { type = type, ttlMs = redis.call("PTTL", key), items = redis.call(READ[type][1], key, unpack(READ[type], 2)) } end
  end
  return cjson.encode(dump)`;

/** The keys that match, all at one moment. */
export async function dumpRedis(redis: Redis, pattern = "*"): Promise<Dump> {
  return JSON.parse((await redis.eval(DUMP, 0, pattern)) as string) as Dump;
}

export function pairsOf(items: string[] = []): [string, string][] {
  return items.flatMap((item, index) => (index % 2 === 0 ? [[item, items[index + 1] ?? ""] as [string, string]] : []));
}

/** Replaces all that Redis holds, at one moment. */
export async function restoreRedis(redis: Redis, dump: Dump): Promise<void> {
  const transaction = redis.multi().flushdb();
  for (const [key, { type, items, ttlMs = -1 }] of Object.entries(dump)) {
    const command = { hash: "HSET", zset: "ZADD", set: "SADD", list: "RPUSH", string: "SET" }[type];
    const values = type === "zset" ? pairsOf(items).flatMap(([member, score]) => [score, member]) : items;
    transaction.call(command, key, ...values);
    if (ttlMs >= 0) transaction.pexpire(key, ttlMs);
  }
  await transaction.exec();
}
