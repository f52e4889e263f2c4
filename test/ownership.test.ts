// One caller asks for another's run or batch on every route, again and again, while it runs and as it ends.
import { afterAll, beforeAll, expect, test } from "vitest";
import { startFnq } from "./harness/fnq.ts";
import { Http } from "./harness/http.ts";
import { Cleanup } from "./harness/processes.ts";
import { Upstream } from "./harness/upstream.ts";

const cleanup = new Cleanup();
// One name starts with the other, which a check of prefixes would get wrong.
const KEYS = { one: "key-of-the-first-caller", on: "key-of-the-second-caller" };
let upstream, owner, other;

beforeAll(async () => {
  upstream = await Upstream.start(cleanup);
  const API_KEYS = Object.entries(KEYS).map((pair) => pair.join(":"));
  const { url } = await startFnq(cleanup, "dev", { API_KEYS: API_KEYS.join(), EGRESS_ALLOWLIST: upstream.host });
  [owner, other] = Object.values(KEYS).map((key) => new Http(url, { authorization: `Bearer ${key}` }));
});
afterAll(() => cleanup.close());

const ROUTES = [
  "GET /v1/runs/RUN",
  "GET /v1/runs/RUN?wait=true",
  "GET /v1/runs/RUN/events",
  "POST /v1/runs/RUN/cancel",
  "POST /v1/runs/RUN/calls/1?wait=true",
  "GET /v1/runs/BATCH-0?wait=true",
  "GET /v1/runs/BATCH?wait=true",
  "GET /v1/batches/BATCH?wait=true",
  "GET /v1/batches/BATCH/runs",
  "POST /v1/batches/BATCH/cancel",
];

test.each(ROUTES)("%s is a 404 throughout, and changes nothing", async (route) => {
  for (let round = 0; round < 4; round++) {
    const gate = `/gate/${ROUTES.indexOf(route)}-${round}`;
    const request = { tenant: "shop", code: `console.log("private"); ${upstream.call(gate)} return "private"` };
    const run = await owner.submit(request);
    const batch = (await owner.call("POST", "/v1/batches?wait=false", { ...request, items: [{}] })).body;
    // The owner waits too, so that the outcomes are published to this very process.
    const ends = Promise.all([owner.outcome(run.id), owner.outcome(`${batch.id}-0`)]);
    await upstream.reached(gate, 2);

    const [method, path] = route.replace("RUN", run.id).replace("BATCH", batch.id).split(" ");
    const statuses = [];
    const race = { over: false };
    const ask = async () => {
      while (!race.over) {
        const { status } = await other.call(method, path, method === "POST" ? { result: 1 } : undefined);
        if (statuses.push(status) === 16) upstream.open(gate);
      }
    };
    const [ended] = await Promise.all([ends.finally(() => (race.over = true)), ...Array.from({ length: 8 }, ask)]);
    expect(new Set(statuses)).toEqual(new Set([404]));
    expect(ended).toMatchObject([{ result: "private" }, { result: "private" }]);
  }
});

test("history, usage, workflows and idempotency keys are each caller's own", async () => {
  const request = { tenant: "shop", workflow: { id: "w" }, name: "a", code: "return 1" };
  const { id } = await owner.run(request, { "idempotency-key": "k" });
  for (const path of ["/v1/runs", "/v1/runs?tenant=shop", "/v1/runs?workflow=w", "/v1/feed"])
    expect((await other.call("GET", path)).body.runs).toEqual([]);
  for (const path of ["/v1/usage", "/v1/usage?tenant=shop"])
    expect((await other.call("GET", path)).body).toEqual({ usage: [] });

  const later = { ...request, name: undefined, code: "return <a.result>" };
  expect((await other.run(later)).error.code).toBe("unknown_reference");
  expect((await other.run(request, { "idempotency-key": "k" })).id).not.toBe(id);
  await other.call("POST", "/v1/workflows/w/cancel?tenant=shop");
  expect((await owner.run(later)).result).toBe(1);
});
