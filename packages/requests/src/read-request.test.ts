import { readSettings } from "@fnq/settings";
import { expect, test } from "vitest";
import { readBatchRequest, readRunRequest } from "./read-request.ts";

const settings = readSettings({ MAX_CODE_BYTES: "10", MAX_JSON_DEPTH: "8", MAX_BATCH_ITEMS: "2" });
const nested = (depth: number): string => `${'{"a":'.repeat(depth)}1${"}".repeat(depth)}`;
const refusal = (code: string, named: string): unknown =>
  expect.objectContaining({ code, message: expect.stringContaining(named) });

test.each([
  ["{", "JSON"],
  ["[]", "object"],
  ["{}", "code is required"],
  ['{"code":"","timeout":1}', '"timeout"'],
  ['{"code":"","__proto__":{}}', '"__proto__"'],
  ['{"code":"","params":[]}', "params"],
  ['{"code":"","timeoutMs":-1}', "timeoutMs"],
  ['{"code":"","timeoutMs":1e999}', "timeoutMs"],
  ['{"code":"","env":{"A":{}}}', "env.A"],
  ['{"code":"","secrets":["A"]}', "secrets"],
  ['{"code":"","blocks":{"a b":1,"A.B":2}}', "blocks"],
  ['{"code":"","language":"python","profile":"tool"}', "language"],
  ['{"code":"","limits":{"egress":["a.test","https://b.test"]}}', "limits.egress.1"],
  ['{"code":"","limits":{"egress":["a.test,b.test"]}}', "limits.egress.0"],
  ['{"code":"","limits":{"egress":[""]}}', "limits.egress.0"],
  ['{"code":"","limits":{"memoryMb":513}}', "ISOLATE_MEMORY_MAX_MB"],
  ['{"code":"import","profile":"tool","limits":{"memoryMb":513}}', "ISOLATE_MEMORY_MAX_MB"],
  ['{"code":"import","limits":{"memoryMb":1025}}', "SANDBOX_MEMORY_MB"],
  ['{"code":"","language":"python","limits":{"memoryMb":1025}}', "SANDBOX_MEMORY_MB"],
  ['{"code":"import","engine":"isolate","limits":{"memoryMb":513}}', "ISOLATE_MEMORY_MAX_MB"],
  ['{"code":"","engine":"sandbox","limits":{"memoryMb":1025}}', "SANDBOX_MEMORY_MB"],
  ['{"code":"","engine":"isolate","language":"python"}', "engine"],
  ['{"code":"","engine":"sandbox","profile":"agent"}', "engine"],
  ['{"code":"","name":"n"}', "name"],
  ['{"code":"","tenant":"\\ud800"}', "tenant"],
  ['{"code":"","workflow":{"id":"w","deadline":"soon"}}', "workflow.deadline"],
  ['{"code":"","apis":{"a":{"url":"ftp://h"}}}', "apis.a.url"],
  ['{"code":"","apis":{"a":{"url":"http://h","headers":{"k":"a\\nb"}}}}', "apis.a.headers.k"],
])("%s is invalid, naming %s", (body, named) => {
  expect(() => readRunRequest(body, settings)).toThrow(refusal("invalid_request", named));
});

test("limits are exact, and name their settings", () => {
  expect(readRunRequest(`{"code":"ééééé","params":${nested(8)}}`, settings).spec.code).toBe("ééééé");
  expect(() => readRunRequest('{"code":"éééééa"}', settings)).toThrow(refusal("too_large", "MAX_CODE_BYTES"));
  expect(() => readRunRequest(`{"code":"","params":${nested(9)}}`, settings)).toThrow(refusal("too_large", "params"));
  expect(() => readBatchRequest('{"code":"","items":[{},{},{}]}', settings)).toThrow(
    refusal("too_large", "MAX_BATCH_ITEMS"),
  );
});

test.each([
  ["env", (keys) => `{"code":"","env":{${keys.map((key) => `${key}:0`)}`],
  ["secrets", (keys) => `{"code":"","secrets":[${keys}`],
  ["The body", (keys) => `{${keys.map((key) => `${key}:0`)}`],
])("%s is refused at the entry that is one too many, before the rest is read", (field, start) => {
  const keys = Array.from({ length: 10_001 }, (_, n) => `"k${n}"`);
  const named = `${field} has more than 10000 entries (MAX_REQUEST_ENTRIES)`;
  expect(() => readRunRequest(start(keys), settings)).toThrow(refusal("too_large", named));
  expect(() => readRunRequest(start(keys.slice(1)), settings)).toThrow(refusal("invalid_request", "ends too soon"));
});

test("a run can choose its engine and have tools, which a batch cannot", () => {
  const fields = '"code":"","engine":"sandbox","tools":["search"]';
  expect(readRunRequest(`{${fields}}`, settings).spec).toMatchObject({ engine: "sandbox", tools: ["search"] });
  expect(() => readBatchRequest(`{${fields},"items":[]}`, settings)).toThrow(refusal("invalid_request", "tools"));
});

test("limits at their caps are taken", () => {
  const limits = { memoryMb: 1024, calls: 0, egress: ["*", "[::1]:80"] };
  expect(readRunRequest(JSON.stringify({ code: "require", limits }), settings).spec.limits).toEqual(limits);
});

test.each(["unknown", "code", "metadata"])("too many values in %s are refused before they are built", (field) => {
  const body = `{"${field}":[${"0,".repeat(300_000)}0]}`;
  expect(() => readRunRequest(body, settings)).toThrow(refusal("too_large", "outside its inputs"));
});

test("of very many names, the first and those that the code mentions are listed, and the inputs stay whole", () => {
  const keys = Object.fromEntries(Array.from({ length: 300_000 }, (_, n) => [`Key ${n}`, 0]));
  const body = JSON.stringify({ code: "{{Key 250000}} {{key299999.a}}", profile: "tool", params: keys, blocks: keys });
  const { spec, input } = readRunRequest(body, readSettings({}));
  for (const names of [spec.blockNames, spec.paramNames])
    expect(names.slice(999)).toEqual(["Key 999", "Key 250000", "Key 299999"]);
  expect(body.endsWith(String(input).slice(1))).toBe(true);
});

test("inputs and variables keep their spelling", () => {
  const body =
    '{"code":"","blocks":{"__proto__": 9007199254740993},"env":{"N":9007199254740993,"__proto__":"p","B":true}}';
  const { input, spec, credentials } = readRunRequest(body, settings);
  expect(input).toBe('{"blocks":{"__proto__": 9007199254740993}}');
  expect(spec.blockNames).toEqual(["__proto__"]);
  expect(JSON.stringify(credentials.env)).toBe('{"N":"9007199254740993","__proto__":"p","B":"true"}');
});

test.each([
  ["workflow", undefined, 300_000],
  ["workflow", 1, 1000],
  ["tool", 1.5, 2],
  ["agent", undefined, 30_000],
  ["agent", 1e12, 5_400_000],
])("the %s profile turns a timeout of %s into %i", (profile, timeoutMs, effective) => {
  expect(readRunRequest(JSON.stringify({ code: "", profile, timeoutMs }), settings).spec.timeoutMs).toBe(effective);
});

test("each item of a batch is a layer, with its own names", () => {
  const { items } = readBatchRequest(
    '{"code":"","profile":"tool","items":[{"params":{"p":1}}, {"blocks":{"b":2}}]}',
    settings,
  );
  expect(items).toMatchObject([
    { input: '{"params":{"p":1}}', paramNames: ["p"], blockNames: [] },
    { input: '{"blocks":{"b":2}}', paramNames: [], blockNames: ["b"] },
  ]);
});

test("one request's names do not change how the next one's are read", () => {
  readRunRequest(String.raw`{"code":"","env":{"K":"1","caf\\":"2"}}`, settings);
  const { credentials } = readRunRequest(String.raw`{"code":"","env":{"K":"1","caf\u00e9":"2"}}`, settings);
  expect(Object.keys(credentials.env)).toEqual(["K", "café"]);
});
