// One fleet, which the tests build up in order: an API and a small worker, and then a second worker.
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { type Env, type FnqProcess, startFnq } from "../harness/fnq.ts";
import { Http } from "../harness/http.ts";
import { Scrape } from "../harness/metrics.ts";
import { Cleanup } from "../harness/processes.ts";
import { RedisServer } from "../harness/redis.ts";
import { Upstream } from "../harness/upstream.ts";
import { ALERTS, DASHBOARD_QUERIES, SCALER_QUERY } from "./monitoring-files.ts";
import { PrometheusServer } from "./prometheus-server.ts";
import { read, tool } from "./tools.ts";

const POLLING = { timeout: 40_000, interval: 250 };
/** All but one, which is kept for other tenants. */
const [SLOTS, HELD] = [8, 7];
const BURST = 500;

const cleanup = new Cleanup();
let prometheus: PrometheusServer;
let upstream: Upstream;
let env: Env;
let api: FnqProcess;
let worker: FnqProcess;
let http: Http;

beforeAll(async () => {
  upstream = await Upstream.start(cleanup);
  env = { ...(await RedisServer.start(cleanup)).env, EGRESS_ALLOWLIST: upstream.host, REDIS_PARTITIONS: "4" };
  api = await startFnq(cleanup, "api", env);
  worker = await startFnq(cleanup, "worker", { ...env, WORKER_CONCURRENCY: String(SLOTS) });
  http = new Http(api.url);
  prometheus = await PrometheusServer.start(cleanup);
  prometheus.setTargets("fnq-api", [api]);
  prometheus.setTargets("fnq-worker", [worker]);
});
afterAll(() => cleanup.close());

const reads = (query: string) => expect.poll(() => prometheus.query(query), POLLING);
const items = (length: number): object[] => Array.from({ length }, () => ({}));

test("the scaler's query rises under a burst, and falls once another worker is started", async () => {
  await reads(SCALER_QUERY).toEqual([0]);

  for (let run = 0; run < HELD; run++) await http.submit({ code: upstream.call("/gate/busy") });
  await upstream.reached("/gate/busy", HELD);
  const burst = http.batch({ code: "return 1", items: items(BURST) });
  await reads(SCALER_QUERY).toEqual([HELD + BURST]);

  prometheus.setTargets("fnq-worker", [worker, await startFnq(cleanup, "worker", env)]);
  await reads(SCALER_QUERY).toEqual([HELD]);
  expect((await burst).filter(({ status }) => status === "succeeded")).toHaveLength(BURST);

  upstream.open("/gate/busy");
  await reads(SCALER_QUERY).toEqual([0]);
  await reads("sum(fnq_runs_total)").toEqual([HELD + BURST]);
}, 120_000);

test("runs that wait for their own tenant's limit move neither the scaler's query nor the oldest run's age", async () => {
  const request = { code: upstream.call("/gate/plan"), tenant: "small plan", limits: { concurrency: 1 } };
  const batch = http.batch({ ...request, items: items(50) });
  await upstream.reached("/gate/plan");
  await reads('fnq_queue_runs{state="held_back"}').toEqual([49]);
  await reads(SCALER_QUERY).toEqual([1]);
  await reads("fnq_queue_oldest_run_age_seconds").toEqual([0]);
  upstream.open("/gate/plan");
  expect(await batch).toHaveLength(50);
}, 90_000);

test("the scaler's query covers every partition", async () => {
  const tenants = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"];
  const runs = tenants.map((tenant) => http.run({ code: upstream.call("/gate/spread"), tenant }));
  await reads(SCALER_QUERY).toEqual([tenants.length]);
  expect(await prometheus.query("fnq_queue_partitions_up")).toEqual([4]);
  upstream.open("/gate/spread");
  await Promise.all(runs);
}, 90_000);

test("under load on two workers, every query of the dashboard has data", async () => {
  await reads("up").toEqual([1, 1, 1]);
  const queries = DASHBOARD_QUERIES.map((query) =>
    query.replaceAll("$namespace", "fnq").replaceAll("$__rate_interval", "1m"),
  );
  expect(queries).not.toEqual([]);

  await vi.waitFor(async () => {
    await Promise.all([
      http.batch({ code: "return 1", items: items(100) }),
      http.run({ code: "throw new Error()", profile: "tool" }),
      http.run({ code: "export default () => 1", profile: "agent" }),
    ]);
    const answers = await Promise.all(queries.map((query) => prometheus.query(query)));
    expect(queries.filter((_, index) => !answers[index]?.some(Number.isFinite))).toEqual([]);
    expect(await prometheus.query('count(sum by (instance) (fnq_runs_total{job="fnq-worker"}) > 0)')).toEqual([2]);
  }, POLLING);
}, 90_000);

test("the alerts name real series, and none is pending on a sound fleet", async () => {
  const selectors = ALERTS.flatMap(({ expr }) => expr.match(/fnq_\w+(?:\{.*?\})?/g) ?? []);
  const answers = await Promise.all(selectors.map((selector) => prometheus.query(selector)));
  expect(selectors.filter((_, index) => answers[index]?.length === 0)).toEqual([]);

  const { groups } = await prometheus.get<{ groups: { rules: object[] }[] }>("rules");
  expect(groups.flatMap(({ rules }) => rules)).toMatchObject(ALERTS.map(() => ({ health: "ok", state: "inactive" })));
});

test("promtool has no complaint about either role's metrics, and the docs list exactly those", async () => {
  const scrapes = await Promise.all([api, worker].map(({ url }) => Scrape.of(url)));
  for (const { text } of scrapes) expect(await tool(["promtool", "check", "metrics"], { input: text })).toBe("");

  const names = (text: string, pattern: RegExp): Set<string> => new Set(text.match(pattern));
  expect(names(read("docs/monitoring.md"), /(?<=^\| `)fnq_\w+/gm)).toEqual(
    names(scrapes.map(({ text }) => text).join(""), /(?<=^# TYPE )fnq_\w+/gm),
  );
});
