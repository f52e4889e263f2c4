import { afterEach, expect, test } from "vitest";
import { type FnqProcess, startFnq } from "./harness/fnq.ts";
import { Http } from "./harness/http.ts";
import { Scrape } from "./harness/metrics.ts";
import { Cleanup, freePort } from "./harness/processes.ts";
import { RedisServer } from "./harness/redis.ts";
import { Upstream } from "./harness/upstream.ts";

const cleanup = new Cleanup();
afterEach(() => cleanup.close());

const FOREVER = "await new Promise((resolve) => setTimeout(resolve, 60_000));";

/** A caller may hear of an outcome a moment before it is counted. */
const eventually = (fnq: FnqProcess, name: string, labels?: Record<string, string>) =>
  expect.poll(async () => (await Scrape.of(fnq.url)).sum(name, labels), { timeout: 20_000 });

test("runs are counted by outcome and by whose fault it was, on series that were there from the start", async () => {
  const fnq = await startFnq(cleanup, "dev");
  const http = new Http(fnq.url);
  const before = await Scrape.of(fnq.url);
  expect(before.sum("fnq_runs_total", { code: "worker_lost", fault: "platform" })).toBe(0);

  await http.run({ code: "return 1" });
  await http.run({ code: "throw new Error()" });
  await http.run({ code: "return (", profile: "tool" });
  await http.run({ code: "return 1", language: "python" });
  await http.call("POST", `/v1/runs/${(await http.submit({ code: FOREVER, tenant: "other" })).id}/cancel`);
  await eventually(fnq, "fnq_runs_total").toBe(5);

  const after = await Scrape.of(fnq.url);
  const counted = after.samples.filter(({ name, value }) => name === "fnq_runs_total" && value > 0);
  expect(counted.map(({ labels }) => Object.values(labels).join(" "))).toEqual(
    expect.arrayContaining([
      "workflow isolate succeeded none none",
      "workflow isolate failed runtime_error author",
      "tool isolate failed syntax_error author",
      "workflow none failed sandbox_disabled author",
      expect.stringMatching(/^workflow \w+ cancelled cancelled caller$/),
    ]),
  );
  expect(after.sum("fnq_run_duration_seconds_count", { profile: "tool" })).toBe(0);
  expect(after.sum("fnq_run_queue_wait_seconds_count", { profile: "tool" })).toBe(1);

  const runSeries = ({ samples }: Scrape): number => samples.filter(({ name }) => /^fnq_(?!http)/.test(name)).length;
  expect(runSeries(after)).toBe(runSeries(before));
});

test("a tenant's first run is a cold start, and its next a warm one", async () => {
  const fnq = await startFnq(cleanup, "dev", { RUNNER_PROCESSES: "1" });
  for (const tenant of ["a", "a", "b"]) await new Http(fnq.url).run({ code: "globalThis.n = 1", tenant });

  await eventually(fnq, "fnq_engine_starts_total", { engine: "isolate", start: "cold" }).toBe(2);
  expect((await Scrape.of(fnq.url)).sum("fnq_engine_starts_total", { start: "warm" })).toBe(1);
});

test("no label holds a caller's text", async () => {
  const fnq = await startFnq(cleanup, "dev");
  const http = new Http(fnq.url);
  await http.run({ code: "throw new Error('chosen')", tenant: "chosen", workflow: { id: "chosen" }, name: "chosen" });
  await http.call("GET", "/v1/runs/chosen");
  await http.call("GET", "/chosen");

  const scrape = await Scrape.of(fnq.url);
  expect(scrape.text).not.toContain("chosen");
  expect(scrape.sum("fnq_http_requests_total", { route: "/v1/runs", status: "200" })).toBe(1);
  expect(scrape.sum("fnq_http_requests_total", { route: "/v1/runs/:id", status: "404" })).toBe(1);
  expect(scrape.sum("fnq_http_requests_total", { route: "unmatched", status: "404" })).toBe(1);
});

test("the API reports the queue, and counts expired runs, with no worker", async () => {
  const api = await startFnq(cleanup, "api", (await RedisServer.start(cleanup, "--maxmemory", "100mb")).env);
  const http = new Http(api.url);
  await http.submit({ code: "return 1" });
  await http.run({ code: "return 1", ttlMs: 200 });

  const scrape = await Scrape.of(api.url);
  expect(scrape.sum("fnq_queue_runs", { state: "queued" })).toBe(1);
  expect(scrape.sum("fnq_queue_workers")).toBe(0);
  expect(scrape.sum("fnq_queue_oldest_run_age_seconds")).toBeGreaterThanOrEqual(0.2);
  expect(scrape.sum("fnq_runs_total", { code: "queue_ttl", fault: "platform" })).toBe(1);
  expect(scrape.sum("fnq_redis_memory_limit_bytes")).toBe(100 * 1024 * 1024);
  expect(scrape.sum("fnq_redis_memory_used_bytes")).toBeGreaterThan(0);
});

test("a scrape is answered while Redis hangs or is gone, without the figures that it cannot know", async () => {
  const redis = await RedisServer.start(cleanup);
  const api = await startFnq(cleanup, "api", redis.env);
  expect((await Scrape.of(api.url)).sum("fnq_redis_connected")).toBe(1);

  process.kill(redis.pid, "SIGSTOP");
  expect((await Scrape.of(api.url)).sum("fnq_queue_runs")).toBeUndefined();
  await redis.kill();
  await eventually(api, "fnq_redis_connected").toBe(0);

  await redis.start();
  await eventually(api, "fnq_queue_runs").toBe(0);
  expect((await Scrape.of(api.url)).sum("fnq_redis_disconnects_total")).toBe(1);
});

test("a worker reports its slots, its denials, and the runners and runs that it had to start again", async () => {
  const [redis, upstream] = await Promise.all([RedisServer.start(cleanup), Upstream.start(cleanup)]);
  const env = { ...redis.env, EGRESS_ALLOWLIST: upstream.host, WORKER_CONCURRENCY: "40" };
  const [api, worker] = await Promise.all([startFnq(cleanup, "api", env), startFnq(cleanup, "worker", env)]);
  const http = new Http(api.url);
  await http.run({ code: (await Upstream.start(cleanup)).call("/not-allowed") });
  await http.submit({ code: upstream.call("/gate/held"), retrySafe: true });
  await upstream.reached("/gate/held");

  await eventually(worker, "fnq_worker_slots_in_use").toBe(1);
  const scrape = await Scrape.of(worker.url);
  expect(scrape.sum("fnq_worker_slots")).toBe(40);
  expect(scrape.sum("fnq_egress_denials_total")).toBe(1);

  // Stopped first, or the repeat could start in a runner that is about to be killed.
  const runners = worker.runnerPids();
  for (const signal of ["SIGSTOP", "SIGKILL"]) for (const pid of runners) process.kill(pid, signal);
  await upstream.reached("/gate/held", 2);
  upstream.open("/gate/held");
  await eventually(worker, "fnq_run_repeats_total", { cause: "runner" }).toBe(1);
  expect((await Scrape.of(worker.url)).sum("fnq_runner_restarts_total", { cause: "killed" })).toBeGreaterThan(0);
});

test("the runs of a lost worker are counted as repeated or lost", async () => {
  const [redis, upstream] = await Promise.all([RedisServer.start(cleanup), Upstream.start(cleanup)]);
  const env = { ...redis.env, EGRESS_ALLOWLIST: upstream.host };
  const [api, worker] = await Promise.all([startFnq(cleanup, "api", env), startFnq(cleanup, "worker", env)]);
  for (const retrySafe of [true, false]) await new Http(api.url).submit({ code: upstream.call("/gate/a"), retrySafe });
  await upstream.reached("/gate/a", 2);

  await worker.kill();
  await eventually(api, "fnq_run_repeats_total", { cause: "worker" }).toBe(1);
  expect((await Scrape.of(api.url)).sum("fnq_runs_total", { code: "worker_lost" })).toBe(1);
});

test("a local sandbox that is on and cannot start is reported", async () => {
  const fnq = await startFnq(cleanup, "dev", { LOCAL_SANDBOX_ENABLED: "true", LOCAL_SANDBOX_PYTHON: "/no/python" });
  await new Http(fnq.url).run({ code: "return 1", language: "python" });

  expect((await Scrape.of(fnq.url)).sum("fnq_local_sandbox_broken")).toBe(1);
});

test("errors of E2B are counted by kind", async () => {
  const closed = `http://127.0.0.1:${await freePort()}`;
  const e2b = {
    E2B_API_URL: closed,
    E2B_SANDBOX_URL: closed,
    E2B_DOMAIN: "localhost",
    E2B_API_KEY: `e2b_${"0".repeat(40)}`,
  };
  const fnq = await startFnq(cleanup, "dev", { ...e2b, E2B_ENABLED: "true", SANDBOX_START_TIMEOUT_MS: "3000" });
  await new Http(fnq.url).run({ code: "return 1", language: "python" });

  await eventually(fnq, "fnq_runs_total", { engine: "e2b", code: "sandbox_unavailable", fault: "platform" }).toBe(1);
  await eventually(fnq, "fnq_sandbox_session_failures_total", { engine: "e2b" }).toBe(1);
  expect((await Scrape.of(fnq.url)).sum("fnq_e2b_errors_total", { kind: "unreachable" })).toBeGreaterThan(0);
});

test("/metrics needs a key on the API's port, and none on METRICS_PORT", async () => {
  const key = "a-key-of-enough-length";
  const port = await freePort();
  const fnq = await startFnq(cleanup, "dev", { API_KEYS: `app:${key}`, METRICS_PORT: String(port) });

  expect((await fetch(`${fnq.url}/metrics`)).status).toBe(401);
  expect((await Scrape.of(fnq.url, { authorization: `Bearer ${key}` })).sum("fnq_queue_workers")).toBe(1);
  expect((await Scrape.of(`http://127.0.0.1:${port}`)).sum("fnq_queue_workers")).toBe(1);
});

test("a run that expires behind its own tenant's limit is the caller's fault", async () => {
  const { url } = await startFnq(cleanup, "dev");
  const http = new Http(url);
  const limits = { concurrency: 1 };
  await http.submit({ code: "await new Promise((resolve) => setTimeout(resolve, 60_000))", limits });
  await http.run({ code: "return 1", limits, ttlMs: 200 });

  const scrape = await Scrape.of(url);
  expect(scrape.sum("fnq_runs_total", { code: "queue_ttl", fault: "caller" })).toBe(1);
  expect(scrape.sum("fnq_runs_total", { fault: "platform" })).toBe(0);
});
