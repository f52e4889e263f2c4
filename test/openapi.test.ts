import { subscribe } from "node:diagnostics_channel";
import { Api } from "@fnq/api";
import { Keyring } from "@fnq/queue";
import { readSettings } from "@fnq/settings";
import { MetricsRegistry } from "@fnq/telemetry";
import { Validator } from "@seriousme/openapi-schema-validator";
import type { FastifyInstance } from "fastify";
import { pino } from "pino";
import { afterAll, beforeAll, expect, test } from "vitest";
import { z } from "zod";
import { startFnq, TEST_KEY } from "./harness/fnq.ts";
import { Http } from "./harness/http.ts";
import { Cleanup } from "./harness/processes.ts";
import { RedisServer } from "./harness/redis.ts";

type Content = { $ref?: string; content: Record<string, { schema: object }> };
type Paths = Record<string, Record<string, { requestBody?: Content; responses: Record<number, Content> }>>;

type Description = { paths: Paths; components: { schemas: object; responses: Record<string, Content> } };

const cleanup = new Cleanup();
const validator = new Validator();
let redis: RedisServer;
let api: Http;
let verdict: object;
let paths: Paths;
let schemas: object;
let responses: Record<string, Content>;

beforeAll(async () => {
  redis = await RedisServer.start(cleanup);
  api = new Http((await startFnq(cleanup, "dev", redis.env)).url);
  const { body } = await api.call<Description>("GET", "/openapi.json");
  verdict = await validator.validate(body);
  ({ paths } = body);
  ({ schemas, responses } = body.components);
});
afterAll(() => cleanup.close());

/** A field that the description leaves out does not fit either. `partly` allows such fields. */
function fits(described: Content | undefined, value: unknown, { partly = false } = {}): boolean {
  const schema = { ...described?.content["application/json"]?.schema, $defs: schemas };
  const inDefs = JSON.stringify(schema, (_, part: unknown) => {
    if (typeof part === "string") return part.replace("#/components/schemas/", "#/$defs/");
    return !partly && Object.hasOwn(Object(part), "properties")
      ? { additionalProperties: false, ...(part as object) }
      : part;
  });
  return described !== undefined && z.fromJSONSchema(JSON.parse(inDefs)).safeParse(value).success;
}

/** The response, or the shared one that it refers to. */
function responseOf(path: string, method: string, status: number): Content | undefined {
  const response = paths[path]?.[method.toLowerCase()]?.responses[status];
  return response?.$ref ? responses[response.$ref.replace("#/components/responses/", "")] : response;
}

test("an outside validator accepts it as OpenAPI 3.1", () => {
  expect([verdict, validator.version]).toEqual([{ valid: true }, "3.1"]);
});

test("it describes every route but the playground's files, and no other", async () => {
  const routes: string[] = [];
  subscribe("fastify.initialization", (message) => {
    (message as { fastify: FastifyInstance }).fastify.addHook("onRoute", ({ method, url }) => {
      if (method !== "HEAD" && !url.startsWith("/playground/"))
        routes.push(`${method} ${url.replaceAll(/:(\w+)/g, "{$1}")}`);
    });
  });
  const server = new Api({
    settings: readSettings({ PORT: "0" }),
    logger: pino({ level: "silent" }),
    queue: {
      target: { url: redis.env.REDIS_URL ?? "" },
      namespace: "routes",
      keyring: new Keyring([TEST_KEY]),
      workflowTtlMs: 60_000,
      observer: {},
    },
    probes: { notReady: () => undefined },
    registry: new MetricsRegistry(),
  });
  cleanup.add(() => server.close(Promise.resolve()));
  await server.listen();
  const described = Object.entries(paths).flatMap(([path, item]) =>
    Object.keys(item).map((method) => `${method.toUpperCase()} ${path}`),
  );
  expect(described.sort()).toEqual(routes.sort());
});

test.each([
  ["/v1/runs", { code: "return {{A}}", params: { a: [] }, env: { A: 1 }, workflow: { id: "w" } }, 200],
  ["/v1/runs", { code: "export default function* () { yield 1; null.x }", profile: "agent" }, 200],
  ["/v1/runs", { code: "", parms: {} }, 400],
  ["/v1/runs", { code: "", env: { A: [] } }, 400],
  ["/v1/runs", { code: "", params: [] }, 400],
  ["/v1/batches", { code: "", items: [{ params: {} }] }, 200],
  ["/v1/batches", { code: "" }, 400],
  ["/v1/check", { code: "return (" }, 200],
  ["/v1/check", { code: "def main(): pass", language: "python" }, 200],
  ["/v1/runs", { code: "function main() {}", limits: { cpuMs: 1000 } }, 200],
  ["/api/function/execute", { code: "return 1", title: "", blockData: null }, 200],
  ["/api/function/execute", { code: "null.x" }, 422],
])("it agrees with the server about %s %j", async (path, request, status) => {
  const answer = await api.call("POST", path, request);
  const operation = paths[path]?.post;
  expect(answer.status).toBe(status);
  expect(fits(operation?.requestBody, request, { partly: true })).toBe(status !== 400);
  expect(fits(responseOf(path, "POST", status), answer.body)).toBe(true);
});

test("it agrees with the server about tool calls", async () => {
  const path = "/v1/runs/{id}/calls/{callId}";
  const started = await api.call<{ id: string }>("POST", "/v1/runs", { code: "return tools.ask()", tools: ["ask"] });
  expect(fits(responseOf("/v1/runs", "POST", started.status), started.body)).toBe(true);
  for (const [request, status] of [
    [{ error: "text" }, 400],
    [{ result: null }, 200],
  ] as const) {
    const answer = await api.call("POST", `/v1/runs/${started.body.id}/calls/1?wait=true`, request);
    expect([answer.status, fits(responseOf(path, "POST", status), answer.body)]).toEqual([status, true]);
    expect(fits(paths[path]?.post?.requestBody, request)).toBe(status === 200);
  }
});

test("it agrees with the server about batches, history and their refusals", async () => {
  const labels = { tenant: "t", workflow: { id: "described" }, name: "n", metadata: { plan: "pro" } };
  const code = 'if (params.fails) throw Object.assign(Error("a", { cause: Error("b") }), { n: 1 })';
  const items = [{}, { params: { fails: true } }];
  const key = { "idempotency-key": "described" };
  const { body } = await api.call<{ id: string }>("POST", "/v1/batches", { ...labels, code, items }, key);
  const calls = [
    ["GET", "/v1/batches/{id}", 200],
    ["GET", "/v1/batches/{id}/runs?offset=0&limit=2", 200],
    ["POST", "/v1/batches/{id}/cancel", 200],
    ["GET", "/v1/runs?tenant=t&limit=1", 200],
    ["GET", "/v1/feed", 200],
    ["GET", "/v1/usage", 200],
    ["GET", "/v1/runs?status=lost", 400],
    ["GET", "/v1/usage?from=yesterday", 400],
    ["POST", "/v1/batches", 409, { tenant: "t", code, items }],
  ] as const;
  for (const [method, path, status, request] of calls) {
    const answer = await api.call(method, path.replace("{id}", body.id), request, request && key);
    const described = responseOf(path.replace(/\?.*/, ""), method, status);
    expect([path, answer.status, fits(described, answer.body)]).toEqual([path, status, true]);
  }
});
