import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { createServer } from "node:tls";
import { afterEach, beforeEach, describe, expect, test } from "vitest";
import { eventsOf, firstLog } from "./harness/events.ts";
import { FnqProcess, startFnq, TEST_KEY } from "./harness/fnq.ts";
import { Http } from "./harness/http.ts";
import { Cleanup } from "./harness/processes.ts";
import { FaultyProxy } from "./harness/proxy.ts";
import { RedisServer } from "./harness/redis.ts";
import { Upstream } from "./harness/upstream.ts";

const cleanup = new Cleanup();
let redis, upstream;

beforeEach(async () => {
  [redis, upstream] = await Promise.all([RedisServer.start(cleanup), Upstream.start(cleanup)]);
});
afterEach(() => cleanup.close());

const start = (role, env) =>
  startFnq(cleanup, role, { ...redis.env, EGRESS_ALLOWLIST: upstream.host, RUNNER_PROCESSES: "1", ...env });
const startApi = async (env) => new Http((await start("api", env)).url);
const until = (read) => expect.poll(read, { timeout: 20_000, interval: 50 });
const waitUntil = (time) => `console.log('go'); await new Promise((wake) => setTimeout(wake, ${time} - Date.now()));`;

describe("Redis", () => {
  async function refusal(env) {
    const fnq = new FnqProcess(cleanup, "worker", { ...redis.env, ...env });
    expect(await fnq.exited).toBe(1);
    return fnq.stderr;
  }

  test("that evicts keys is refused", async () => {
    await redis.client.config("SET", "maxmemory-policy", "allkeys-lru");
    expect(await refusal()).toMatch(/^fnq: .*maxmemory-policy is allkeys-lru.*\n$/);
  });

  test("can ask for a password and TLS", async () => {
    const [key, cert] = ["key.pem", "cert.pem"].map((name) => join(cleanup.tempDir(), name));
    const subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"];
    execFileSync(
      "openssl",
      ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", cert, ...subject],
      { stdio: "ignore" },
    );
    const tls = createServer({ key: readFileSync(key), cert: readFileSync(cert) }, (socket) => {
      const plain = connect(redis.port, "127.0.0.1").on("error", () => {});
      socket
        .on("error", () => {})
        .pipe(plain)
        .pipe(socket);
    });
    await once(tls.listen(0, "127.0.0.1"), "listening");
    cleanup.add(() => tls.close());
    await redis.client.config("SET", "requirepass", "p@ss/word");

    const at = `localhost:${tls.address().port}`;
    const env = { REDIS_URL: `rediss://:p%40ss%2Fword@${at}/2`, NODE_EXTRA_CA_CERTS: cert };
    const [api] = await Promise.all([startApi(env), start("worker", env)]);
    expect((await api.run({ code: "return 1" })).result).toBe(1);
    expect(await refusal({ ...env, REDIS_URL: `rediss://:guess@${at}` })).toMatch(/^fnq: .*REDIS_URL.*WRONGPASS.*\n$/);
    expect(await refusal({ REDIS_URL: env.REDIS_URL })).toMatch(/^fnq: .*REDIS_URL.*certificate.*\n$/);
  });

  test("being away makes the API refuse, and afterwards everything resumes", async () => {
    const [api] = await Promise.all([startApi(), start("worker")]);
    const waiting = api.run({ code: `${upstream.call("/gate/outage")} return 1` });
    await upstream.reached("/gate/outage");

    await redis.kill();
    await until(async () => (await api.call("GET", "/readyz")).status).toBe(503);
    expect(await api.call("POST", "/v1/runs", { code: "" })).toMatchObject({
      status: 503,
      body: { error: { code: "unavailable" } },
    });
    expect((await api.call("GET", "/healthz")).status).toBe(200);
    upstream.open("/gate/outage");

    await redis.start();
    expect(await waiting).toMatchObject({ result: 1, attempts: 1 });
    await until(async () => (await api.call("POST", "/v1/runs", { code: "return 2" })).body.result).toBe(2);
  });

  test("being out of memory refuses new runs, and lets accepted ones end", async () => {
    const [api] = await Promise.all([startApi(), start("worker")]);
    const waiting = api.run({ code: `${upstream.call("/gate/full")} return 1` });
    await upstream.reached("/gate/full");
    await redis.client.config("SET", "maxmemory", "1");
    const { status, body } = await api.call("POST", "/v1/runs", { code: "" });
    expect([status, body.error.message]).toEqual([503, expect.stringContaining("maxmemory")]);
    upstream.open("/gate/full");
    expect((await waiting).result).toBe(1);
  });

  test("losing every message only delays callers and cancellations", async () => {
    const proxy = await FaultyProxy.start(cleanup, redis.port);
    proxy.passes = (data) => !data.includes("$8\r\nsmessage\r\n");
    const env = { REDIS_URL: `redis://127.0.0.1:${proxy.port}` };
    const [api] = await Promise.all([startApi(env), start("worker", { ...env, WORKER_CONCURRENCY: "1" })]);
    const { id } = await api.submit({ code: "console.log('go'); for (;;) {}" });
    await firstLog(api.url, id);
    await api.call("POST", `/v1/runs/${id}/cancel`);
    expect(await api.outcome(id)).toMatchObject({ status: "cancelled", stdout: "go\n" });
    expect((await api.run({ code: "return 1" })).result).toBe(1);
  });

  test("returns to its starting keys, which share one hash tag", async () => {
    const env = { RESULT_TTL_MS: "300", WORKFLOW_TTL_MS: "300", HISTORY_TTL_MS: "300" };
    const [api] = await Promise.all([startApi(env), start("worker", env)]);
    const request = { env: { KEY: "a-secret-value" }, workflow: { id: "w", timeoutMs: 3000 }, name: "step" };
    await api.run({ ...request, code: `console.log(1); ${upstream.call("/")} return 1` });
    await api.batch({ ...request, code: "return 1", items: [{}, {}] });
    await api.run({ ...request, code: "await new Promise(() => {})", workflow: { id: "w", timeoutMs: 100 } });
    await api.call("POST", "/v1/workflows/unused/cancel");
    expect((await redis.client.keys("*")).filter((key) => !key.startsWith("{fnq}:"))).toEqual([]);

    const lasting =
      /^\{fnq\}:(deployment|totals|fleet|swept-at|workers|worker:.*|stops:.*|runs:(meta|id|events|marker|stalled-check))$/;
    // Usage is kept for 35 days, and so is the count of its bytes.
    const usage = /^\{fnq\}:(usage:.*|tenant:\/#usage|expiries|expiring|history-dropped:)$/;
    const others = async () => (await redis.client.keys("*")).filter((key) => !lasting.test(key) && !usage.test(key));
    await until(others).toEqual(["{fnq}:tenant:/"]);
    expect(await redis.client.pttl("{fnq}:tenant:/")).toBeGreaterThan(0);
    const counters = ["open", "bytes", "slots", "running", "received", "succeededBytes", "failedBytes"];
    expect((await redis.client.hmget("{fnq}:totals", ...counters)).map(Number)).toEqual(counters.map(() => 0));
  });
});

describe("with no worker", () => {
  test("the API is ready, and deadlines still hold", async () => {
    const api = await startApi();
    expect((await api.call("GET", "/readyz")).status).toBe(200);
    expect((await api.run({ code: "", ttlMs: 50 })).error).toEqual({
      code: "queue_ttl",
      message: expect.stringContaining("no worker"),
    });
    expect((await api.run({ code: "", workflow: { id: "w", timeoutMs: 50 } })).error.code).toBe("workflow_deadline");
  });

  test("the queue's limits refuse a request whole, until there is room again", async () => {
    const api = await startApi({
      MAX_QUEUED_RUNS: "4",
      MAX_QUEUED_RUNS_PER_TENANT: "3",
      MAX_QUEUED_BYTES_PER_TENANT: "5000",
    });
    const refusedFor = async (path, request) => {
      const { status, headers, body } = await api.call("POST", `${path}?wait=false`, { code: "", ...request });
      return status === 202
        ? "accepted"
        : [status, headers.get("retry-after"), /\((\w+)\)/.exec(body.error.message)[1]].join(" ");
    };
    expect(await refusedFor("/v1/batches", { items: [{}, {}, {}, {}] })).toBe("429 1 MAX_QUEUED_RUNS_PER_TENANT");
    expect(await refusedFor("/v1/runs", { params: { a: "x".repeat(5000) } })).toBe("429 1 MAX_QUEUED_BYTES_PER_TENANT");
    expect(await refusedFor("/v1/batches", { items: [{}, {}, {}], workflow: { id: "w" } })).toBe("accepted");
    expect(await refusedFor("/v1/batches", { items: [{}, {}], tenant: "b" })).toBe("429 1 MAX_QUEUED_RUNS");
    expect((await api.call("POST", "/v1/workflows/w/cancel")).body).toEqual({ cancelled: 3 });
    expect(await refusedFor("/v1/batches", { items: [{}, {}], tenant: "b" })).toBe("accepted");
  });

  test("credentials wait encrypted, survive a rotation of the key, and go with the other inputs", async () => {
    const api = await startApi();
    const request = { code: "return {{KEY}}.length", env: { KEY: "a-secret-value" }, params: { p: "an input" } };
    const { id } = await api.submit(request);
    const stored = async () => JSON.stringify(await redis.client.hgetall(`{fnq}:run:${id}`));
    expect(await stored()).toContain("an input");
    expect(await stored()).not.toContain("a-secret-value");

    const newKey = "f".repeat(64);
    const rotating = await start("worker", { ENCRYPTION_KEY: `${newKey},${TEST_KEY}` });
    expect((await api.outcome(id)).result).toBe(14);
    expect(await stored()).not.toMatch(/an input|sealed|KEY/);

    await Promise.all([rotating.stop(), start("worker", { ENCRYPTION_KEY: newKey })]);
    expect((await api.run({ ...request, ttlMs: 500 })).error.message).toContain("ENCRYPTION_KEY");
  });
});

describe("when a worker is lost", () => {
  test("runs that had not called out are repeated, with their logs once, and the rest fail", async () => {
    const [api, doomed] = await Promise.all([startApi(), start("worker")]);
    const quiet = await api.submit({ code: `${waitUntil(Date.now() + 5000)} return 1` });
    const calledOut = await api.submit({ code: `console.log('go'); ${upstream.call("/gate/once")}` });
    const retrySafe = await api.submit({ code: `${upstream.call("/gate/twice")} return 2`, retrySafe: true });
    await Promise.all([firstLog(api.url, quiet.id), upstream.reached("/gate/once"), upstream.reached("/gate/twice")]);

    await doomed.kill();
    expect(await api.outcome(calledOut.id)).toMatchObject({
      attempts: 1,
      stdout: "go\n",
      error: { code: "worker_lost" },
    });
    upstream.open("/gate/twice");
    await start("worker");
    expect(await api.outcome(quiet.id)).toMatchObject({ result: 1, attempts: 2, stdout: "go\n" });
    expect((await Array.fromAsync(eventsOf(api.url, quiet.id))).map(({ event }) => event)).toEqual(["log", "done"]);
    expect(await api.outcome(retrySafe.id)).toMatchObject({ result: 2, attempts: 2 });
    expect([upstream.count("/gate/once"), upstream.count("/gate/twice")]).toEqual([1, 2]);
  });

  test("and comes back, it can neither call out nor overwrite an outcome, and takes new runs", async () => {
    const [api, paused] = await Promise.all([startApi(), start("worker")]);
    const later = waitUntil(Date.now() + 3000);
    const repeated = await api.submit({ code: `${later} ${upstream.call("/first-call")} return 1` });
    const lost = await api.submit({ code: `${upstream.call("/")} ${later} ${upstream.call("/second-call")}` });
    await Promise.all([firstLog(api.url, repeated.id), firstLog(api.url, lost.id)]);

    paused.signal("SIGSTOP");
    const other = await start("worker");
    const outcomes = await Promise.all([api.outcome(repeated.id), api.outcome(lost.id)]);
    expect(outcomes).toMatchObject([{ result: 1, attempts: 2 }, { error: { code: "worker_lost" } }]);

    paused.signal("SIGCONT");
    await other.stop();
    expect((await api.run({ code: `${upstream.call("/")} return 3` })).result).toBe(3);
    expect(await Promise.all([api.get(repeated.id), api.get(lost.id)])).toEqual(outcomes);
    expect([upstream.count("/first-call"), upstream.count("/second-call")]).toEqual([1, 0]);
  });
});

describe("draining", () => {
  test("a worker finishes what it has and takes no more, however often its group is signalled", async () => {
    const [api, worker] = await Promise.all([startApi(), start("worker")]);
    const running = api.run({ code: `${upstream.call("/gate/drain")} return 1` });
    await upstream.reached("/gate/drain");
    worker.signal("SIGINT", { wholeGroup: true });
    await worker.logged(({ msg }) => msg === "Stopping");
    for (const signal of ["SIGTERM", "SIGHUP"]) worker.signal(signal, { wholeGroup: true });
    expect((await fetch(`${worker.url}/readyz`)).status).toBe(503);
    expect((await api.run({ code: "", ttlMs: 300 })).error.code).toBe("queue_ttl");

    upstream.open("/gate/drain");
    expect(await running).toMatchObject({ result: 1, attempts: 1 });
    expect(await worker.exited).toBe(0);
  });

  test("a worker that runs out of time hands back what may be repeated", async () => {
    const [api, worker] = await Promise.all([startApi(), start("worker", { DRAIN_TIMEOUT_MS: "50" })]);
    const quiet = await api.submit({ code: "console.log('go'); await new Promise(() => {})" });
    const calledOut = await api.submit({ code: upstream.call("/gate/never") });
    await Promise.all([firstLog(api.url, quiet.id), upstream.reached("/gate/never")]);
    expect(await worker.stop()).toBe(0);
    expect(await api.get(quiet.id)).toMatchObject({ status: "queued", attempts: 1 });
    expect((await api.get(calledOut.id)).error.code).toBe("worker_lost");
  });

  test("the API answers its open requests: with the outcome, or in the end with the run as it stands", async () => {
    const [fnq] = await Promise.all([start("api", { DRAIN_TIMEOUT_MS: "2000" }), start("worker")]);
    const answers = ["/gate/soon", "/gate/never"].map((gate) =>
      new Http(fnq.url).call("POST", "/v1/runs", { code: upstream.call(gate) }),
    );
    await Promise.all([upstream.reached("/gate/soon"), upstream.reached("/gate/never")]);
    fnq.signal("SIGTERM");
    await fnq.logged(({ msg }) => msg === "Stopping");
    upstream.open("/gate/soon");
    expect(await Promise.all(answers)).toMatchObject([
      { status: 200, body: { status: "succeeded" } },
      { status: 202, body: { status: "running" } },
    ]);
    expect(await fnq.exited).toBe(0);
  });
});

test("a worker leaves a backlog of heavy runs in Redis", async () => {
  const [api] = await Promise.all([startApi(), start("worker")]);
  const items = Array.from({ length: 300 }, () => ({}));
  const { body } = await api.call("POST", "/v1/batches?wait=false", {
    code: "for (const end = Date.now() + 100; Date.now() < end; );",
    items,
  });
  await api.outcome(body.runs[3].id);
  expect((await api.get(body.runs[100].id)).status).toBe("queued");
});
