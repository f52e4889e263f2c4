import { once } from "node:events";
import { request } from "node:http";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startFnq } from "./harness/fnq.ts";
import { Http } from "./harness/http.ts";
import { Cleanup } from "./harness/processes.ts";

const cleanup = new Cleanup();
let api;

beforeAll(async () => {
  api = new Http((await startFnq(cleanup, "dev", { MAX_BATCH_ITEMS: "3" })).url);
});
afterAll(() => cleanup.close());

const nested = (depth) => "[".repeat(depth) + "]".repeat(depth);

test.each([
  ["broken JSON", "/v1/runs", "{", 400, /not valid JSON/],
  ["no body", "/v1/runs", undefined, 400, /not valid JSON/],
  ["bytes that are not UTF-8", "/v1/runs", new Uint8Array([0x22, 0xff, 0x22]), 400, /UTF-8/],
  ["a body that is no object", "/v1/runs", "[]", 400, /object/],
  ["no code", "/v1/runs", {}, 400, /code is required/],
  ["an unknown field", "/v1/runs", { code: "", timeout: 1 }, 400, /"timeout"/],
  ["a field of the wrong type", "/v1/runs", { code: "", params: [] }, 400, /params/],
  ["an unknown query parameter", "/v1/runs?wiat=false", { code: "" }, 400, /wiat/],
  ["a wrong value of wait", "/v1/runs?wait=no", { code: "" }, 400, /wait/],
  ["a name outside a workflow", "/v1/runs", { code: "", name: "a" }, 400, /name/],
  ["a wrong item", "/v1/batches", { code: "", items: [{}, { env: {} }] }, 400, /"env" in items\.1/],
  ["too many items", "/v1/batches", { code: "", items: [{}, {}, {}, {}] }, 413, /MAX_BATCH_ITEMS/],
  ["too much code", "/v1/runs", { code: "é".repeat(600_000) }, 413, /MAX_CODE_BYTES/],
  ["too deep an input", "/v1/runs", `{"code":"","params":{"a":${nested(512)}}}`, 413, /params.*MAX_JSON_DEPTH/],
  ["too large a body", "/v1/runs", { code: "", params: { a: "x".repeat(34e6) } }, 413, /MAX_REQUEST_BYTES/],
  ["an unknown route", "/v1/nothing", {}, 404, /\/v1\/nothing/],
  ["an unknown run", "/v1/runs/wait/cancel", undefined, 404, /no run wait/],
])("refuses %s", async (_, path, body, status, message) => {
  const code = { 400: "invalid_request", 404: "not_found", 413: "too_large" }[status];
  expect(await api.call("POST", path, body)).toMatchObject({
    status,
    body: { error: { code, message: expect.stringMatching(message) } },
  });
});

test("takes input at the limits, and as people send it", async () => {
  const deep = await api.call("POST", "/v1/runs", `{"code":"return params","params":{"a":${nested(511)}}}`);
  expect(deep.text).toContain(`"result":{"a":${nested(511)}}`);

  const saved = '\uFEFF{\r\n"code": "return params",\r\n"params": {"__proto__": 1, "constructor": 2}}\r\n';
  const answer = await api.call("POST", "/v1/runs", saved, { "content-type": "application/x-www-form-urlencoded" });
  expect(answer.text).toContain('"result":{"__proto__":1,"constructor":2}');
});

test.each([
  [{ origin: "https://elsewhere.example" }, 403],
  [{ origin: "null" }, 403],
  [{ origin: "http://localhost:1" }, 403],
  [{ host: "rebound.example" }, 403],
  [{ host: "127.0.0.1.rebound.example" }, 403],
  [{ host: "localhost:9", origin: "http://localhost:9" }, 200],
])("without keys, %o gets %i", async (headers, status) => {
  const [response] = await once(
    request(`${api.url}/v1/runs`, { method: "POST", headers }).end('{"code":""}'),
    "response",
  );
  expect(response.resume().statusCode).toBe(status);
});

test("a large source sent to the check does not hold up other requests", async () => {
  const code = Array.from({ length: 40_000 }, (_, n) => `let v${n};`).join("");
  let checked = false;
  const check = api.call("POST", "/v1/check", { code }).finally(() => (checked = true));
  for (let n = 0; n < 5; n++) expect((await api.run({ code: "return 1" })).result).toBe(1);
  expect(checked).toBe(false);
  expect((await check).body).toMatchObject({ ok: true, engine: "isolate" });
});

test("the check judges references only when it is given names", async () => {
  const code = "return <Fetch.body> + {{KEY}}";
  const references = { blocks: ["Fetch"], env: ["KEY"] };
  expect((await api.call("POST", "/v1/check", { code })).body).toEqual({
    ok: true,
    engine: "isolate",
    diagnostics: [],
    references,
  });
  expect((await api.call("POST", "/v1/check", { code, blocks: { fetch: null } })).body).toMatchObject({
    ok: false,
    diagnostics: [{ code: "unknown_reference", line: 1, column: 23 }],
  });
});
