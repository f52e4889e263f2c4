// Each fixture is all that one format version kept in Redis, with runs in every state. It is never edited:
// a change of format adds a fixture, and must still open the older ones.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test } from "vitest";
import { expectConsistent, Stored } from "../packages/queue/test/invariants.ts";
import { startFnq } from "./harness/fnq.ts";
import { Http } from "./harness/http.ts";
import { Cleanup } from "./harness/processes.ts";
import { dumpRedis, restoreRedis } from "./harness/redis-dump.ts";
import { RedisServer } from "./harness/redis.ts";

const FIXTURES = join(import.meta.dirname, "fixtures");
const cleanup = new Cleanup();
afterEach(() => cleanup.close());

/** As if it had been saved a minute ago: workers have lapsed, and runs are within their TTL. */
function load(name) {
  const text = readFileSync(join(FIXTURES, name), "utf8");
  const shift = Date.now() - 60_000 - JSON.parse(text).savedAt;
  return JSON.parse(text.replace(/(?<=[" ])\d{13}(?=[". ])/g, (time) => Number(time) + shift));
}

test.each(readdirSync(FIXTURES).filter((name) => name.startsWith("stored-")))("%s opens whole", async (name) => {
  const { keys, expected, later = [] } = load(name);
  const redis = await RedisServer.start(cleanup);
  await restoreRedis(redis.client, keys);
  // Two at once, as either may be the one to convert a key.
  const [{ url }] = await Promise.all([startFnq(cleanup, "api", redis.env), startFnq(cleanup, "worker", redis.env)]);
  const api = new Http(url);

  for (const [id, run] of Object.entries(expected)) expect(await api.outcome(id)).toMatchObject(run);
  for (const [request, run] of later) expect(await api.run(request)).toMatchObject(run);
  expectConsistent(new Stored(await dumpRedis(redis.client), "{fnq}:"));
  const first = {
    code: "console.log('hi'); return { n: 2 }",
    workflow: { id: "w", timeoutMs: 600_000 },
    name: "First step",
  };
  expect((await api.run(first, { "idempotency-key": "key" })).id).toBe(Object.keys(expected)[0]);
});
