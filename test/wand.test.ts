import type { ServerResponse } from "node:http";
import { gzipSync } from "node:zlib";
import { Fnq } from "@fnq/client";
import { AGENT_GLOBALS, BLOCKED_IN_AGENT, ISOLATE_MODULES } from "@fnq/engine";
import { afterAll, beforeAll, expect, test } from "vitest";
import { FnqProcess, startFnq } from "./harness/fnq.ts";
import { Http } from "./harness/http.ts";
import { Scrape } from "./harness/metrics.ts";
import { Cleanup } from "./harness/processes.ts";
import { RedisServer } from "./harness/redis.ts";
import { ScriptedModel, sendCompletion, type Step } from "./harness/scripted-model.ts";

const cleanup = new Cleanup();
const KEY = "the-wand's-key";
let redis: RedisServer;
let model: ScriptedModel;
let api: Http;

const startApi = async (env: object) => new Http((await startFnq(cleanup, "api", { ...redis.env, ...env })).url);
const generate = (request: object = {}, to = api) =>
  to.call<{ code: string }>("POST", "/v1/generate", { prompt: "do it", ...request });
const told = () => model.asked.flatMap(({ messages }) => messages.map(({ content }) => content)).join("\n");
const refusal = (status: number, code: string, message: RegExp) => ({
  status,
  body: { error: { code, message: expect.stringMatching(message) } },
});
const silence: Step = () => {};
const answering = (status: number, body: string | Buffer, headers = {}): Step => {
  return (response) => response.writeHead(status, { "content-type": "application/json", ...headers }).end(body);
};

beforeAll(async () => {
  [redis, model] = await Promise.all([RedisServer.start(cleanup), ScriptedModel.start(cleanup)]);
  api = await startApi({ ...model.env, WAND_API_KEY: KEY, WAND_CONCURRENCY: "4" });
});
afterAll(() => cleanup.close());

test("it gives the model's code with its check", async () => {
  model.script("Here you are:\n```js\nreturn <cart.total> + {{FEE}}\n```\nEnjoy!");
  expect(await generate({ blocks: { cart: { total: 1 } }, env: { FEE: 2 } })).toMatchObject({
    status: 200,
    body: { code: "return <cart.total> + {{FEE}}", check: { ok: true, references: { blocks: ["cart"] } } },
  });
  expect(model.asked).toMatchObject([
    { path: "/v1/chat/completions", model: "scripted", headers: { authorization: `Bearer ${KEY}` } },
  ]);
});

test("code that fails the check is corrected once, and no more", async () => {
  model.script("return <crat.total>", "return <carts.total>", "return 1");
  const { body } = await generate({ blocks: { cart: {} } });
  expect(body).toMatchObject({ code: "return <carts.total>", check: { diagnostics: [{ code: "unknown_reference" }] } });
  expect(model.asked.map(({ messages }) => messages.length)).toEqual([2, 4]);
  expect(model.asked[1]?.messages[3]?.content).toMatch(/Line 1, column 8: .*crat/);
});

test("a reference is wrong when the request has no inputs", async () => {
  model.script("return <cart.total>", "return 1");
  expect((await generate()).body.code).toBe("return 1");
});

test.each(["workflow", "tool", "agent"])(
  "in the %s profile it tells names and shapes, and no value",
  async (profile) => {
    model.script("(", "(");
    const inputs = { rows: [{ email: "PRIVATE", n: 987_654 }], byUser: { "PRIVATE@example.com": { vip: true } } };
    await generate({
      profile,
      params: inputs,
      blocks: { Orders: inputs },
      context: inputs,
      env: { TOKEN: "PRIVATE" },
      tools: ["search"],
      apis: { stock: { url: "http://127.0.0.1/PRIVATE/{sku}?key=PRIVATE", headers: { "x-key": "PRIVATE" } } },
    });
    expect(model.asked).toHaveLength(2);
    expect(told()).not.toMatch(/PRIVATE|987654/);
    const names = profile === "agent" ? ["context"] : ["Orders: {rows", "TOKEN"];
    for (const name of [...names, "rows: {email: string, n: number}[]", "search", "stock, whose path needs sku"]) {
      expect(told()).toContain(name);
    }
  },
);

test("the rules have every entry of the check's tables", async () => {
  model.script("export default () => 1", "return 1");
  await generate({ profile: "agent" });
  await generate({ profile: "tool" });
  const [agent, tool] = model.asked.map(({ messages }) => messages[0]?.content);
  for (const name of [...AGENT_GLOBALS, ...BLOCKED_IN_AGENT.keys()]) expect(agent).toContain(name);
  expect(agent).toContain("Not available: performance. Use Date.now().");
  expect(tool).toContain(ISOLATE_MODULES.tool.join(", "));
});

test.each([
  ["workflow", "javascript"],
  ["workflow", "python"],
  ["tool", "typescript"],
])("the references in the rules for %s %s pass the check", async (profile, language) => {
  const request = { profile, language, blocks: { block: {} }, env: { NAME: "" } };
  model.script("return 1");
  await generate(request);
  const examples = told().match(/<block\S*>|\{\{\S+\}\}/g) ?? [];
  const { body } = await api.call("POST", "/v1/check", { ...request, code: `return [${examples.join()}]` });
  expect(body).toMatchObject({ ok: true, references: { blocks: ["block"], env: ["NAME"] } });
});

test("for an isolate, it is told the modules and packages that the check allows", async () => {
  model.script('import fs from "fs"; return 1', 'import dayjs from "dayjs"; return 1');
  const { body } = await generate({ engine: "isolate", packages: ["dayjs"] });
  expect(model.asked[0]?.messages[0]?.content).toContain(`${ISOLATE_MODULES.workflow.join(", ")}.\n- These packages`);
  expect(body).toMatchObject({ code: expect.stringContaining("dayjs"), check: { ok: true, engine: "isolate" } });
});

test("with code, the prompt is a change to it", async () => {
  model.script("return 2");
  await generate({ code: "// ```\nreturn 1", prompt: "double it" });
  expect(told()).toContain("````javascript\n// ```\nreturn 1\n````\n\nChange it as follows:\ndouble it");
});

test("large inputs make a short question", async () => {
  model.script("return 1");
  const wide = Object.fromEntries(Array.from({ length: 300 }, (_, index) => [`field${index}`, [1]]));
  const blocks = Object.fromEntries(Object.keys(wide).map((name) => [name, wide]));
  expect((await generate({ blocks, params: { rows: Array(500_000).fill({ a: 1 }) } })).status).toBe(200);
  expect(told().length).toBeLessThan(20_000);
});

test.each([
  [{ prompt: undefined }, 400, /prompt is required/],
  [{ prompt: " " }, 400, /prompt: must describe/],
  [{ prompt: "x".repeat(32_001) }, 400, /prompt: .*32000/],
  [{ promt: "x" }, 400, /Unknown field "promt"/],
  [{ language: "python", profile: "tool" }, 400, /needs the workflow profile/],
  [{ blocks: { ab: 1, "A b": 2 } }, 400, /are one name/],
  [{ code: "x".repeat(600_000) }, 413, /524288 bytes/],
])("bad request %# is refused before the model is asked", async (request, status, message) => {
  model.script();
  expect(await generate(request)).toMatchObject(refusal(status, expect.any(String), message));
  expect(model.asked).toEqual([]);
});

test.each<[string, Step, RegExp]>([
  ["an error", answering(500, '{"error":{"message":"overloaded"}}'), /500 overloaded/],
  ["a quoted key", answering(401, `{"error":{"message":"bad key ${KEY}"}}`), /bad key \[WAND_API_KEY\]$/],
  ["a web page", answering(200, "<html>", { "content-type": "text/html" }), /not a chat completion/],
  ["broken JSON", answering(200, "{"), /JSON/],
  ["no text", (response) => sendCompletion(response, null), /not a chat completion/],
  ["no code", "```js\n```", /has no code/],
  ["half a reply", (response) => sendCompletion(response, "return [1,", "length"), /cut off/],
  ["a huge reply", answering(200, gzipSync(Buffer.alloc(9e6)), { "content-encoding": "gzip" }), /over 1048576 bytes/],
  ["a redirect", answering(307, "", { location: "/elsewhere" }), /redirect/],
  ["a broken connection", (response) => response.destroy(), /other side closed/],
])("%s from the endpoint is wand_failed, and is not tried again", async (_, step, message) => {
  model.script(step, "return 1");
  expect(await generate()).toMatchObject(refusal(502, "wand_failed", message));
  expect(model.asked).toHaveLength(1);
});

test("a tenant with its share of the wand gets 429, and another is served", async () => {
  const held: ServerResponse[] = [];
  const hold: Step = (response) => held.push(response);
  model.script(hold, hold, "return 1");
  const busy = [generate({ tenant: "a" }), generate({ tenant: "a" })];
  await model.reached(2);
  expect(await generate({ tenant: "a" })).toMatchObject(refusal(429, "queue_full", /WAND_CONCURRENCY/));
  expect((await generate({ tenant: "b" })).status).toBe(200);
  for (const response of held) sendCompletion(response, "return 1");
  expect(await Promise.all(busy)).toMatchObject([{ status: 200 }, { status: 200 }]);
});

test("each way to end has been counted", async () => {
  const scrape = await Scrape.of(api.url);
  const count = (result: string) => scrape.sum("fnq_wand_requests_total", { result });
  expect(["failed_check", "failed", "refused"].map(count)).toEqual([4, 10, 1]);
  expect(count("passed")).toBeGreaterThan(0);
});

test("the client gets the code, and does not repeat a failure", async () => {
  const fnq = new Fnq({ url: api.url });
  model.script("return 1", answering(500, "down"), "return 2");
  expect(await fnq.generate({ prompt: "one" })).toMatchObject({ code: "return 1", check: { ok: true } });
  await expect(fnq.generate({ prompt: "two" })).rejects.toMatchObject({ code: "wand_failed" });
});

test("a caller that leaves ends the model's work", async () => {
  model.script(silence);
  const leaving = new AbortController();
  const sent = fetch(`${api.url}/v1/generate`, { method: "POST", body: '{"prompt":"x"}', signal: leaving.signal });
  await model.reached();
  leaving.abort();
  await expect(sent).rejects.toThrow(/abort/);
  await model.asked[0]?.closed;
});

test("the library's own variables are ignored, and a silent model times out", async () => {
  const other = await startApi({
    ...model.env,
    WAND_TIMEOUT_MS: "2000",
    OPENAI_BASE_URL: `${model.env.WAND_BASE_URL}/FOREIGN`,
    OPENAI_API_KEY: "FOREIGN",
    OPENAI_ORG_ID: "FOREIGN",
    OPENAI_CUSTOM_HEADERS: "Authorization: Bearer FOREIGN\nX-Key: FOREIGN",
  });
  model.script(silence, silence);
  // Loading the library counts, and on a busy machine can take all of the first request's time.
  while (model.asked.length === 0) {
    expect(await generate({}, other)).toMatchObject(refusal(502, "wand_failed", /2000 ms \(WAND_TIMEOUT_MS\)/));
  }
  expect(JSON.stringify(model.asked)).not.toMatch(/FOREIGN|authorization/);
});

test("it is off without WAND_BASE_URL, which needs WAND_MODEL", async () => {
  const off = await startApi({ WAND_MODEL: "m", OPENAI_BASE_URL: model.env.WAND_BASE_URL });
  expect(await generate({}, off)).toMatchObject(refusal(501, "wand_disabled", /WAND_BASE_URL/));
  const half = new FnqProcess(cleanup, "api", { ...redis.env, WAND_BASE_URL: model.env.WAND_BASE_URL });
  await expect(half.ready()).rejects.toThrow(/WAND_BASE_URL needs WAND_MODEL/);
});
