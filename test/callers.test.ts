import { afterAll, beforeAll, expect, test } from "vitest";
import { startFnq } from "./harness/fnq.ts";
import { Http } from "./harness/http.ts";
import { Cleanup } from "./harness/processes.ts";
import { Upstream } from "./harness/upstream.ts";

// One caller's name starts with the other's, and one has a second key.
const KEYS = { shop: "shop-0123456789abcdef", spare: "spare:0123456789abcdef", shop2: "shop2-0123456789abcdef" };
const cleanup = new Cleanup();
let upstream: Upstream;
let url: string;
let logs: object[];

const holding = (key: string): Http => new Http(url, { authorization: `Bearer ${key}` });

beforeAll(async () => {
  upstream = await Upstream.start(cleanup);
  const API_KEYS = `shop:${KEYS.shop}, shop:${KEYS.spare}, shop2:${KEYS.shop2}`;
  ({ url, logs } = await startFnq(cleanup, "dev", { API_KEYS, EGRESS_ALLOWLIST: upstream.host, LOG_LEVEL: "debug" }));
});
afterAll(() => cleanup.close());

test.each([
  ["POST", "/v1/runs"],
  ["POST", "/v1/batches"],
  ["POST", "/v1/check"],
  ["GET", "/v1/runs/x"],
  ["GET", "/v1/runs/x/events"],
  ["POST", "/v1/runs/x/cancel"],
  ["POST", "/v1/workflows/x/cancel"],
  ["POST", "/api/function/execute"],
  ["GET", "/metrics"],
])("%s %s needs a whole key", async (method, path) => {
  const wrong = ["", "Bearer", `Bearer ${KEYS.shop.slice(0, -1)}`, `Bearer ${KEYS.shop}0`, `Basic ${KEYS.shop}`];
  for (const authorization of wrong) {
    const { status, headers, body } = await new Http(url).call(method, path, undefined, { authorization });
    expect([status, headers.get("www-authenticate")]).toEqual([401, "Bearer"]);
    expect(body).toMatchObject({ error: { code: "unauthorized" } });
  }
});

test.each(["/", "/healthz", "/readyz", "/openapi.json"])("%s needs none", async (path) => {
  expect((await new Http(url).call("GET", path)).status).toBe(200);
});

test("a run is seen with each of its caller's keys, and with no other", async () => {
  const { id } = await holding(KEYS.shop2).submit({ code: upstream.call("/gate/seen") + "return 1" });
  for (const [method, suffix] of [
    ["GET", ""],
    ["GET", "?wait=true"],
    ["GET", "/events"],
    ["POST", "/cancel"],
  ] as const) {
    expect((await holding(KEYS.shop).call(method, `/v1/runs/${id}${suffix}`)).status).toBe(404);
  }
  upstream.open("/gate/seen");
  expect(await holding(KEYS.shop2).outcome(id)).toMatchObject({ status: "succeeded", result: 1 });

  const run = await holding(KEYS.shop).run({ code: "return 2" });
  expect(await holding(KEYS.spare).get(run.id)).toEqual(run);
  expect((await holding(KEYS.shop2).call("GET", `/v1/runs/${run.id}`)).status).toBe(404);
});

test("callers share no idempotency keys, named outputs or cancellations, even under one tenant", async () => {
  const [shop, other] = [holding(KEYS.shop), holding(KEYS.shop2)];
  const shared = { tenant: "t", workflow: { id: "w" } };
  const key = { "idempotency-key": "same" };
  await shop.run({ ...shared, code: "return 1", name: "step" }, key);
  expect(await other.run({ ...shared, code: "return 2" }, key)).toMatchObject({ result: 2 });
  const reader = { ...shared, code: "return <step.result>" };
  expect((await other.run(reader)).error?.code).toBe("unknown_reference");

  await other.call("POST", "/v1/workflows/w/cancel?tenant=t");
  expect(await other.run(reader)).toMatchObject({ status: "cancelled" });
  expect(await shop.run(reader)).toMatchObject({ result: 1 });
});

test("no key is logged", () => {
  expect(logs.length).toBeGreaterThan(0);
  expect(JSON.stringify(logs)).not.toContain("0123456789abcdef");
});
