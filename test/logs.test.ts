import { afterEach, expect, test } from "vitest";
import { startFnq } from "./harness/fnq.ts";
import { Http } from "./harness/http.ts";
import { Cleanup } from "./harness/processes.ts";
import { RedisServer } from "./harness/redis.ts";

const cleanup = new Cleanup();
afterEach(() => cleanup.close());

const KEY = "a-key-of-enough-length";
const traceparent = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01";
const PRIVATE = { params: { card: "private-param" }, blocks: { a: "private-block" }, env: { A: "private-secret" } };

test("a failed or traced run is logged with its ids, and another is not", async () => {
  const fnq = await startFnq(cleanup, "dev", { API_KEYS: `app:${KEY}` });
  const http = new Http(fnq.url, { authorization: `Bearer ${KEY}` });
  const plain = await http.run({ code: "return 1" });
  const traced = await http.run({ code: "return 1" }, { traceparent });
  const failed = await http.run({ code: "throw 1", tenant: "team/é 1", workflow: { id: "order/7" } });

  expect(await fnq.logged(({ run }) => run === failed.id)).toMatchObject({
    level: "info",
    worker: expect.stringMatching(/-[\da-f]{8}$/),
    caller: "app",
    tenant: "team/é 1",
    workflow: "order/7",
    status: "failed",
    code: "runtime_error",
    fault: "author",
  });
  expect(fnq.logs.find(({ run }) => run === traced.id)).toMatchObject({ traceparent, status: "succeeded" });
  expect(fnq.logs.find(({ run }) => run === plain.id)).toBeUndefined();
});

test("a run that the queue ends is logged, with its traceparent", async () => {
  const api = await startFnq(cleanup, "api", (await RedisServer.start(cleanup)).env);
  const { id } = await new Http(api.url).run({ code: "return 1", ttlMs: 1, tenant: "a" }, { traceparent });

  expect(await api.logged(({ run }) => run === id)).toMatchObject({ tenant: "a", traceparent, code: "queue_ttl" });
});

test("even at debug, no code, input, output, error text or secret is logged", async () => {
  const fnq = await startFnq(cleanup, "dev", { LOG_LEVEL: "debug" });
  const http = new Http(fnq.url);
  for (const code of [
    "console.log('private-log'); return [params.card, <a>, {{A}}]",
    "throw Object.assign(new Error(params.card), { name: 'private-name' })",
    "private-syntax (",
  ]) {
    const { id } = await http.run({ code, ...PRIVATE });
    await fnq.logged(({ run }) => run === id);
  }

  expect(JSON.stringify(fnq.logs) + fnq.stderr).not.toContain("private-");
});

test("an error from Redis is logged without the command that met it", async () => {
  const redis = await RedisServer.start(cleanup);
  const api = await startFnq(cleanup, "api", redis.env);
  await redis.client.config("SET", "maxmemory", "1");
  const { status } = await new Http(api.url).call("POST", "/v1/runs", { code: "return 'private-code'", ...PRIVATE });

  expect(status).toBe(503);
  const line = await api.logged(({ level }) => level === "error");
  expect(line.err).toMatchObject({ message: expect.stringContaining("OOM") });
  await api.stop();
  expect(JSON.stringify(api.logs)).not.toContain("private-");
});
