// What a process needs of Redis before it starts, and what it says when that is lacking.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test } from "vitest";
import { FnqProcess, ROOT, startFnq } from "./harness/fnq.ts";
import { Http } from "./harness/http.ts";
import { Cleanup } from "./harness/processes.ts";
import { RedisServer } from "./harness/redis.ts";

const cleanup = new Cleanup();
let redis;
beforeEach(async () => void (redis = await RedisServer.start(cleanup)));
afterEach(() => cleanup.close());

const start = (role, env) => startFnq(cleanup, role, { ...redis.env, RUNNER_PROCESSES: "1", ...env });
async function refusal(env) {
  const fnq = new FnqProcess(cleanup, "api", { ...redis.env, ...env });
  expect(await fnq.exited).toBe(1);
  return fnq.stderr;
}
async function user(...rules) {
  await redis.client.call("ACL", "SETUSER", "app", "reset", "on", ">password", ...rules);
  return { REDIS_URL: `redis://app:password@127.0.0.1:${redis.port}` };
}

test("the manual's ACL is enough", async () => {
  const [, rules] = /^ACL SETUSER fnq on >PASSWORD (.*)$/m.exec(readFileSync(join(ROOT, "docs/redis.md"), "utf8"));
  const api = new Http((await start("dev", await user(...rules.split(" ")))).url);
  const request = { workflow: { id: "w" }, name: "a", params: { text: "x".repeat(1e5) }, code: "return params.text" };
  await api.run(request, { "idempotency-key": "k" });
  await api.batch({ workflow: { id: "w" }, code: "console.log(<a.result>.length)", items: [{}] });
  const { id } = await api.submit({ code: "console.log(1); await new Promise(() => {})" });
  await api.call("POST", `/v1/runs/${id}/cancel`);
  for (const path of ["/v1/runs", "/v1/feed", "/v1/usage", "/metrics"])
    expect((await api.call("GET", path)).status).toBe(200);
  expect(await redis.client.call("ACL", "LOG")).toEqual([]);
});

test.each([
  [["~*", "+@all"], /channel/],
  [["~*", "&*", "+@all", "-info"], /'info'/],
  [["~*", "&*", "+@all", "-@sortedset"], /lacks a permission/],
  [["~other:*", "&*", "+@all"], /key/],
])("a user with %j is told what it lacks", async (rules, lack) => {
  const said = (await refusal(await user(...rules))).trim().split("\n").at(-1);
  expect(said).toMatch(/^fnq: The user in REDIS_URL lacks/);
  expect(said).toMatch(lack);
});

test("a worker with the wrong key leaves runs to the others, and says that it is not ready", async () => {
  const [{ url }, wrong] = await Promise.all([start("api"), start("worker", { ENCRYPTION_KEY: "f".repeat(64) })]);
  const [api, request] = [new Http(url), { code: "return {{KEY}}", env: { KEY: "value" } }];
  const { id } = await api.submit(request);
  await wrong.logged(({ msg }) => msg.includes("ENCRYPTION_KEY"));
  expect((await fetch(`${wrong.url}/readyz`)).status).toBe(503);
  expect((await api.run({ code: "return 1" })).result).toBe(1);

  await start("worker");
  const runs = await Promise.all([api.outcome(id), ...Array.from({ length: 50 }, () => api.run(request))]);
  expect(new Set(runs.map(({ result, attempts }) => `${result} ${attempts}`))).toEqual(new Set(["value 1"]));
});

test("a later release's Redis is refused, and its records are left alone", async () => {
  const api = new Http((await start("api")).url);
  await redis.client.hset("{fnq}:run:queued", "v", 3, "state", "waiting");
  await redis.client.hset("{fnq}:run:leased", "v", 3, "state", "running");
  await redis.client.multi().hset("{fnq}:leases:gone", "leased", "gone/1").zadd("{fnq}:workers", 0, "gone").exec();
  await redis.client.zadd("{fnq}:due", 0, "queued");
  await api.run({ code: "", ttlMs: 1 });
  await expect.poll(() => redis.client.zcard("{fnq}:workers"), { timeout: 10_000 }).toBe(0);
  expect((await redis.client.zrange("{fnq}:due", 0, -1)).sort()).toEqual(["leased", "queued"]);
  expect(await redis.client.hgetall("{fnq}:run:leased")).toEqual({ v: "3", state: "running" });

  await redis.client.hset("{fnq}:deployment", "v", 3);
  expect(await refusal()).toMatch(/^fnq: Redis holds format version 3.*\n$/);
});

test("a process does not start beside one of format version 1, and afterwards locks those out", async () => {
  // As their sweep does.
  const sweep = () => redis.client.set("{fnq}:swept-at", Date.now());
  const sweeping = setInterval(sweep, 100);
  expect(await refusal()).toMatch(/^fnq: A process of fnq 0\.1 is using this Redis.*\n$/);
  clearInterval(sweeping);
  await start("api");
  await expect(redis.client.get("{fnq}:swept-at")).rejects.toThrow("WRONGTYPE");
  await expect(redis.client.hmget("{fnq}:fleet", "open")).rejects.toThrow("WRONGTYPE");
});
