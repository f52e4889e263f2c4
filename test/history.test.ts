import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startFnq } from "./harness/fnq.ts";
import { Http } from "./harness/http.ts";
import { Cleanup } from "./harness/processes.ts";
import { Upstream } from "./harness/upstream.ts";

const cleanup = new Cleanup();
let api, upstream;
const start = async (env) => new Http((await startFnq(cleanup, "dev", { RUNNER_PROCESSES: "1", ...env })).url);
beforeAll(async () => {
  upstream = await Upstream.start(cleanup);
  api = await start({ EGRESS_ALLOWLIST: upstream.host });
});
afterAll(() => cleanup.close());

const get = async (path, from = api, headers = {}) => (await from.call("GET", path, undefined, headers)).body;
const idsAt = async (path, from) => (await get(path, from)).runs.map(({ id }) => id);
const items = (length) => Array.from({ length }, (_, n) => ({ params: { n } }));

describe("history", () => {
  test("a summary is its run without the bulk, whoever ended the run", async () => {
    const labels = { tenant: "a/b c?", name: "Step", metadata: { plan: "pro\ud800" } };
    const request = { ...labels, workflow: { id: "w/1" } };
    const failed = await api.run({
      ...request,
      code: "console.log(1); throw Object.assign(new Error('no'), { a: 1 })",
    });
    await api.call("POST", `/v1/workflows/w%2F1/cancel?tenant=${encodeURIComponent(labels.tenant)}`);
    const cancelled = await api.run({ ...request, code: "" });
    expect([failed, cancelled]).toMatchObject([0, 1].map(() => ({ ...labels, workflowId: "w/1" })));

    const brief = ({ stdout: _stdout, error: { stack: _stack, data: _data, ...error }, ...run }) => ({ ...run, error });
    const tenant = `tenant=${encodeURIComponent(labels.tenant)}`;
    for (const query of [tenant, "workflow=w/1", `${tenant}&workflow=w/1`])
      expect(await get(`/v1/runs?${query}`)).toEqual({ runs: [cancelled, failed].map(brief) });
    expect(await idsAt(`/v1/runs?${tenant}&status=cancelled`)).toEqual([cancelled.id]);
    expect(await get(`/v1/usage?${tenant}`)).toMatchObject({
      usage: [{ tenant: labels.tenant, runs: 2, failed: 1, runMs: failed.timings.runMs, cpuMs: failed.timings.cpuMs }],
    });
    expect(await get(`/v1/usage?${tenant}&to=2020-01-01`)).toEqual({ usage: [] });
  });

  test("the feed can start from the present, and waits for the next run", async () => {
    const { runs, next } = await get("/v1/feed?after=now");
    expect(runs).toEqual([]);
    const waiting = get(`/v1/feed?after=${next}`, api, { prefer: "wait=20" });
    const { id } = await api.run({ code: "" });
    expect(await waiting).toMatchObject({ runs: [{ id }], gap: false });
  });

  test.each([
    ["/v1/runs?before=nonsense!", "before"],
    ["/v1/runs?status=running", "status"],
    ["/v1/runs?limit=1001", "limit"],
    ["/v1/runs?tenant=", "tenant"],
    ["/v1/runs?tennant=a", "tennant"],
    ["/v1/feed?after=1-2-3", "after"],
    ["/v1/usage?from=2027-02-30", "from"],
    ["/v1/usage?to=yesterday", "to"],
    ["/v1/usage?from=2027-02-02&to=2027-02-01", "from"],
    ["/v1/batches/a/runs?offset=-1", "offset"],
  ])("%s is a 400 that names %s", async (path, field) => {
    expect(await api.call("GET", path)).toMatchObject({
      status: 400,
      body: { error: { message: expect.stringContaining(field) } },
    });
  });

  test("past its budget, a loud tenant's successes go, and the feed says so while usage stays exact", async () => {
    const small = await start({ MAX_HISTORY_BYTES: "100000" });
    const kept = [await small.run({ tenant: "loud", code: "throw 1" }), await small.run({ tenant: "quiet", code: "" })];
    const { next } = await get("/v1/feed", small);
    const runs = await small.batch({ tenant: "loud", code: "", items: items(1000) });

    const listed = await idsAt("/v1/runs?limit=1000", small);
    expect(listed.length).toBeLessThan(500);
    expect(listed).toEqual(expect.arrayContaining([...kept, runs.at(-1)].map(({ id }) => id)));
    const page = await get(`/v1/feed?limit=1&after=${next}`, small);
    expect([page.gap, (await get(`/v1/feed?after=${page.next}`, small)).gap]).toEqual([true, false]);
    expect((await get("/v1/usage?tenant=loud", small)).usage).toMatchObject([{ runs: 1001, failed: 1 }]);
  });

  test("can be turned off", async () => {
    const off = await start({ HISTORY_ENABLED: "false" });
    expect((await off.run({ code: "return 1" })).result).toBe(1);
    for (const path of ["/v1/runs", "/v1/feed", "/v1/usage"])
      expect((await get(path, off)).error.code).toBe("history_disabled");
  });
});

describe("a batch", () => {
  test("keeps to its concurrency, shows its progress, and can be cancelled", async () => {
    const code = `if (params.n === 1) throw 1; if (params.n > 1) ${upstream.call("/gate/batch")}`;
    const { id } = (await api.call("POST", "/v1/batches?wait=false", { code, items: items(1200), concurrency: 3 }))
      .body;
    await upstream.reached("/gate/batch", 3);
    const counts = { id, total: 1200, succeeded: 1, failed: 1 };
    expect(await get(`/v1/batches/${id}`)).toEqual({
      ...counts,
      queued: 1195,
      running: 3,
      cancelled: 0,
      finished: false,
    });
    const page = await get(`/v1/batches/${id}/runs?offset=1&limit=5`);
    expect(page.runs.map(({ status }) => status)).toEqual(["failed", "running", "running", "running", "queued"]);

    const waiting = get(`/v1/batches/${id}?wait=true`);
    await api.call("POST", `/v1/batches/${id}/cancel`);
    expect(await waiting).toEqual({ ...counts, queued: 0, running: 0, cancelled: 1198, finished: true });
    expect(upstream.count("/gate/batch")).toBe(3);
  });

  test("keeps the outcomes of its early items while it goes on", async () => {
    const brief = await start({ RESULT_TTL_MS: "1500", EGRESS_ALLOWLIST: upstream.host });
    const code = `if (params.n === 1) ${upstream.call("/gate/slow")} return params.n`;
    const { id } = (await brief.call("POST", "/v1/batches?wait=false", { code, items: items(2) })).body;
    await upstream.reached("/gate/slow");
    for (let round = 0; round < 2; round++) {
      const later = await brief.run({ code: "" });
      await expect
        .poll(async () => (await brief.call("GET", `/v1/runs/${later.id}`)).status, { timeout: 9000 })
        .toBe(404);
    }
    upstream.open("/gate/slow");
    await get(`/v1/batches/${id}?wait=true`, brief);
    expect((await get(`/v1/batches/${id}/runs`, brief)).runs).toMatchObject([{ result: 0 }, { result: 1 }]);
  });

  test("that is named tells a later reference which item failed, and why", async () => {
    const workflow = { id: "named" };
    await api.batch({
      workflow,
      name: "Each",
      code: "if (params.n === 2) throw new Error('no stock')",
      items: items(4),
    });
    const { error } = await api.run({ workflow, code: "return <each.result>" });
    expect(error).toMatchObject({ code: "unknown_reference", message: expect.stringMatching(/Item 2 .*no stock/) });
  });
});
