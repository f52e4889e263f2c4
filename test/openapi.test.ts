import { subscribe } from "node:diagnostics_channel";
import { Api } from "@fnq/api";
import { Keyring } from "@fnq/queue";
import { readSettings } from "@fnq/settings";
import { Registry } from "@fnq/telemetry";
import { Validator } from "@seriousme/openapi-schema-validator";
import type { FastifyInstance } from "fastify";
import { pino } from "pino";
import { afterAll, beforeAll, expect, test } from "vitest";
import { z } from "zod";
import { startFnq, TEST_KEY } from "./harness/fnq.ts";
import { Http } from "./harness/http.ts";
import { Cleanup } from "./harness/processes.ts";
import { RedisServer } from "./harness/redis.ts";

type Content = { content: Record<string, { schema: object }> };
type Paths = Record<string, Record<string, { requestBody?: Content; responses: Record<number, Content> }>>;

const cleanup = new Cleanup();
const validator = new Validator();
let redis: RedisServer;
let api: Http;
let verdict: object;
let paths: Paths;

beforeAll(async () => {
  redis = await RedisServer.start(cleanup);
  api = new Http((await startFnq(cleanup, "dev", redis.env)).url);
  verdict = await validator.validate((await api.call<Record<string, unknown>>("GET", "/openapi.json")).body);
  ({ paths } = validator.resolveRefs() as { paths: Paths });
});
afterAll(() => cleanup.close());

const fits = (described: Content | undefined, value: unknown): boolean =>
  z.fromJSONSchema(described?.content["application/json"]?.schema ?? false).safeParse(value).success;

test("an outside validator accepts it as OpenAPI 3.1", () => {
  expect([verdict, validator.version]).toEqual([{ valid: true }, "3.1"]);
});

test("it describes every route but the playground's files, and no other", async () => {
  const routes: string[] = [];
  subscribe("fastify.initialization", (message) => {
    (message as { fastify: FastifyInstance }).fastify.addHook("onRoute", ({ method, url }) => {
      if (method !== "HEAD" && !url.startsWith("/playground/")) routes.push(`${method} ${url.replace(":id", "{id}")}`);
    });
  });
  const server = new Api({
    settings: readSettings({ PORT: "0" }),
    logger: pino({ level: "silent" }),
    store: { target: { url: redis.env.REDIS_URL ?? "" }, namespace: "routes", observer: {} },
    keyring: new Keyring([TEST_KEY]),
    probes: { notReady: () => undefined },
    registry: new Registry(),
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
  ["/api/function/execute", { code: "return 1", title: "", blockData: null }, 200],
  ["/api/function/execute", { code: "null.x" }, 422],
])("it agrees with the server about %s %j", async (path, request, status) => {
  const answer = await api.call("POST", path, request);
  const operation = paths[path]?.post;
  expect(answer.status).toBe(status);
  expect(fits(operation?.requestBody, request)).toBe(status !== 400);
  expect(fits(operation?.responses[status], answer.body)).toBe(true);
});
