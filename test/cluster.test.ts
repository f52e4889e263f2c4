import { afterAll, beforeAll, expect, test } from "vitest";
import { FnqProcess, startFnq } from "./harness/fnq.ts";
import { Http } from "./harness/http.ts";
import { Cleanup } from "./harness/processes.ts";
import { RedisCluster, totalsKeys } from "./harness/redis-cluster.ts";
import { Upstream } from "./harness/upstream.ts";

const cleanup = new Cleanup();
const TENANTS = Array.from({ length: 60 }, (_, n) => `tenant ${n}`);
const until = (read) => expect.poll(read, { timeout: 25_000, interval: 50 });
const forEachTenant = (work) => Promise.all(TENANTS.map(work));
let cluster, upstream, api, env;

beforeAll(async () => {
  [cluster, upstream] = await Promise.all([RedisCluster.start(cleanup), Upstream.start(cleanup)]);
  env = { ...cluster.nodes[1].env, EGRESS_ALLOWLIST: upstream.host, RUNNER_PROCESSES: "1", WORKER_CONCURRENCY: "256" };
  const [{ url }] = await Promise.all([startFnq(cleanup, "api", env), startFnq(cleanup, "worker", env)]);
  api = new Http(url);
});
afterAll(() => cleanup.close());

const metric = async (name) =>
  Number(
    (await api.call("GET", "/metrics")).text
      .split("\n")
      .find((line) => line.startsWith(`${name} `))
      ?.split(" ")[1],
  );

test("the partitions are spread evenly, and each tenant's workflow, keys and batches hold", async () => {
  expect(await Promise.all(cluster.nodes.map(async (node) => (await totalsKeys(node)).length))).toEqual([5, 6, 5]);
  await forEachTenant(async (tenant, n) => {
    const named = { tenant, workflow: { id: "w" }, name: "a", code: `return ${n}` };
    const first = await api.run(named, { "idempotency-key": "k" });
    expect(await api.run(named, { "idempotency-key": "k" })).toEqual(first);
    const runs = await api.batch({ tenant, workflow: { id: "w" }, code: "return <a.result> + 1", items: [{}, {}] });
    expect([(await api.get(first.id)).result, (await api.get(runs[1].id)).result]).toEqual([n, n + 1]);
  });
});

test("the listing, the feed and usage cover every partition", async () => {
  const [listed, fed] = [[], []];
  for (let before = ""; before !== undefined;) {
    const { runs, next } = (await api.call("GET", `/v1/runs?limit=7${before}`)).body;
    listed.push(...runs.map(({ id }) => id));
    before = next && `&before=${next}`;
  }
  for (let page; page?.runs.length !== 0; fed.push(...page.runs.map(({ id }) => id)))
    page = (await api.call("GET", `/v1/feed?limit=7${page ? `&after=${page.next}` : ""}`)).body;
  expect(new Set(listed).size).toBe(3 * TENANTS.length);
  expect(fed).toEqual(listed.toReversed());
  const { usage } = (await api.call("GET", "/v1/usage")).body;
  expect(usage.reduce((sum, { runs }) => sum + runs, 0)).toBe(listed.length);
});

test("backlogs in several partitions share a worker, and leave its reserve for a quiet tenant", async () => {
  const loud = TENANTS.slice(0, 4);
  const request = (tenant, n) => ({ tenant, workflow: { id: "flood" }, code: upstream.call(`/gate/${n}`) });
  const items = Array.from({ length: 100 }, () => ({}));
  await Promise.all(
    loud.map((tenant, n) => api.call("POST", "/v1/batches?wait=false", { ...request(tenant, n), items })),
  );
  const running = () => loud.reduce((sum, _, n) => sum + upstream.count(`/gate/${n}`), 0);
  await until(running).toBeGreaterThanOrEqual(252);
  for (const tenant of TENANTS.slice(4, 20)) expect((await api.run({ tenant, code: "return 1" })).result).toBe(1);
  expect(running()).toBeLessThanOrEqual(254);
  expect(await metric('fnq_queue_runs{state="queued"}')).toBe(400 - running());
  for (const tenant of loud) await api.call("POST", `/v1/workflows/flood/cancel?tenant=${tenant}`);
  await until(() => metric('fnq_queue_runs{state="running"}')).toBe(0);
});

test("a process that disagrees on the number of partitions does not start", async () => {
  const worker = new FnqProcess(cleanup, "worker", { ...env, REDIS_PARTITIONS: "8" });
  expect(await worker.exited).toBe(1);
  expect(worker.stderr).toMatch(/^fnq: REDIS_PARTITIONS is 8, .* has 16\..*\n$/);
});

test("no script runs on a partition while its keys are split between two shards", async () => {
  const [from, to] = cluster.nodes;
  const held = await forEachTenant((tenant) => api.submit({ tenant, code: `${upstream.call("/gate/move")} return 1` }));
  await upstream.reached("/gate/move", TENANTS.length);
  const slot = await from.client.cluster("KEYSLOT", (await totalsKeys(from))[0]);
  let sent;
  await cluster.moveSlot(slot, from, to, async () => {
    upstream.open("/gate/move");
    sent = forEachTenant((tenant) => api.run({ tenant, code: "return 2" }));
    await until(() => to.client.info("errorstats")).toMatch(/TRYAGAIN:count=\d\d/);
  });
  expect((await sent).map(({ result }) => result)).toEqual(TENANTS.map(() => 2));
  for (const { id } of held) expect(await api.outcome(id)).toMatchObject({ result: 1, attempts: 1 });
  expect(await totalsKeys(to)).toHaveLength(7);
});

test.for(["killed", "frozen"])(
  "while a shard is %s, tenants on the others are served",
  { timeout: 90_000 },
  async (how) => {
    const away = cluster.nodes[1];
    const partitionsUp = 16 - (await totalsKeys(away)).length;
    const statuses = () =>
      forEachTenant(async (tenant) => (await api.call("POST", "/v1/runs", { tenant, code: "" })).status);
    if (how === "killed") await away.kill();
    else away.signal("SIGSTOP");
    await until(() => metric("fnq_queue_partitions_up")).toBe(partitionsUp);
    const counts = Object.groupBy(await statuses(), String);
    expect(Object.keys(counts)).toEqual(["200", "503"]);
    expect(counts[200].length).toBeGreaterThan(TENANTS.length / 3);
    expect((await api.call("GET", "/readyz")).status).toBe(200);
    expect((await api.call("GET", "/v1/usage")).status).toBe(503);

    if (how === "killed") await away.start();
    else away.signal("SIGCONT");
    await until(async () => new Set(await statuses())).toEqual(new Set([200]));
  },
);
