// Redis with a replica, and Redis that forgets.
import { afterEach, beforeEach, expect, test } from "vitest";
import { firstLog } from "./harness/events.ts";
import { startFnq } from "./harness/fnq.ts";
import { Http } from "./harness/http.ts";
import { Cleanup } from "./harness/processes.ts";
import { FaultyProxy } from "./harness/proxy.ts";
import { startPair } from "./harness/redis-cluster.ts";
import { dumpRedis, restoreRedis } from "./harness/redis-dump.ts";
import { RedisServer } from "./harness/redis.ts";
import { Upstream } from "./harness/upstream.ts";

const cleanup = new Cleanup();
let upstream;
beforeEach(async () => void (upstream = await Upstream.start(cleanup)));
afterEach(() => cleanup.close());

const until = (read) => expect.poll(read, { timeout: 25_000, interval: 50 });
const serves = (api) =>
  until(async () => (await api.call("POST", "/v1/runs", { code: "return 1" })).body.result).toBe(1);

async function startRoles(redis, REDIS_URL = redis.env.REDIS_URL) {
  const env = { ...redis.env, REDIS_URL, EGRESS_ALLOWLIST: upstream.host, RUNNER_PROCESSES: "1" };
  const [api] = await Promise.all([startFnq(cleanup, "api", env), startFnq(cleanup, "worker", env)]);
  return new Http(api.url);
}

test("a failover behind one address is followed, and until the address moves nothing claims to be ready", async () => {
  const [primary, replica] = await startPair(cleanup);
  const address = await FaultyProxy.start(cleanup, primary.port);
  const api = await startRoles(primary, `redis://127.0.0.1:${address.port}`);
  const waiting = api.run({ code: `${upstream.call("/gate/across")} return 2` });
  await upstream.reached("/gate/across");

  await primary.client.call("FAILOVER");
  await until(async () => (await api.call("GET", "/readyz")).status).toBe(503);
  address.targetPort = replica.port;
  await serves(api);
  upstream.open("/gate/across");
  expect(await waiting).toMatchObject({ result: 2, attempts: 1 });
});

test("Sentinels lead to the new primary, also past one that is down", { timeout: 60_000 }, async () => {
  const [primary] = await startPair(cleanup);
  const sentinel = await RedisServer.startSentinel(cleanup, primary);
  await until(async () => (await sentinel.client.call("SENTINEL", "REPLICAS", "fnq")).flat()).toContain("ok");
  const gone = await RedisServer.startSentinel(cleanup, primary);
  await gone.kill();
  const api = await startRoles(primary, `redis+sentinel://127.0.0.1:${gone.port},127.0.0.1:${sentinel.port}/fnq`);
  const waiting = api.run({ code: `${upstream.call("/gate/across")} return 2` });
  await upstream.reached("/gate/across");

  await primary.kill();
  await serves(api);
  upstream.open("/gate/across");
  expect(await waiting).toMatchObject({ result: 2, attempts: 1 });
});

test("a run calls out only once a replica knows that it will", async () => {
  const [primary, replica] = await startPair(cleanup);
  const api = await startRoles(primary);
  replica.signal("SIGSTOP");
  const waiting = api.run({ code: `${upstream.call("/effect")} return 1` });
  await until(() => primary.client.call("CLIENT", "LIST")).toMatch(/flags=b.*cmd=wait/);
  expect((await api.run({ code: "return 2" })).result).toBe(2);
  expect(upstream.count("/effect")).toBe(0);

  replica.signal("SIGCONT");
  expect((await waiting).result).toBe(1);
  expect(upstream.count("/effect")).toBe(1);
});

test("runs whose ends Redis forgot still end, and one that had called out is not repeated", async () => {
  const redis = await RedisServer.start(cleanup);
  const api = await startRoles(redis);
  const nap = `console.log("go"); await new Promise((wake) => setTimeout(wake, ${Date.now() + 3000} - Date.now()));`;
  const runs = await Promise.all(
    [`${nap} return 1`, nap + upstream.call("/effect")].map((code) => api.submit({ code })),
  );
  await Promise.all(runs.map(({ id }) => firstLog(api.url, id)));
  const snapshot = await dumpRedis(redis.client);
  await Promise.all(runs.map(({ id }) => api.outcome(id)));

  await restoreRedis(redis.client, snapshot);
  expect(await Promise.all(runs.map(({ id }) => api.outcome(id)))).toMatchObject([
    { result: 1, attempts: 2 },
    { error: { code: "worker_lost" } },
  ]);
  expect(upstream.count("/effect")).toBe(1);
  expect(await redis.client.hmget("{fnq}:totals", "open", "slots")).toEqual(["0", "0"]);
});

test("a run that Redis forgot altogether is stopped on its worker", async () => {
  const redis = await RedisServer.start(cleanup);
  const api = await startRoles(redis);
  const snapshot = await dumpRedis(redis.client);
  await api.submit({ code: upstream.call("/gate/forgotten") });
  await upstream.reached("/gate/forgotten");
  await restoreRedis(redis.client, snapshot);
  await upstream.dropped("/gate/forgotten");
  await serves(api);
  expect(upstream.count("/gate/forgotten")).toBe(1);
});
