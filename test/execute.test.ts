import { reveal } from "@fnq/requests";
import { readSettings } from "@fnq/settings";
import * as fc from "fast-check";
import { SignJWT } from "jose";
import { afterAll, beforeAll, expect, test } from "vitest";
import { readExecuteRequest, variablesNamed } from "../apps/api/src/sim/read-request.ts";
import { startFnq } from "./harness/fnq.ts";
import { Http } from "./harness/http.ts";
import { Cleanup } from "./harness/processes.ts";
import { Upstream } from "./harness/upstream.ts";

const PATH = "/api/function/execute";
const KEY = "key-0123456789abcdef";
const SECRET = "internal-0123456789abcdef0123456789";
const cleanup = new Cleanup();
let upstream: Upstream;
let api: Http;

beforeAll(async () => {
  upstream = await Upstream.start(cleanup);
  const { url } = await startFnq(cleanup, "dev", {
    API_KEYS: `sim-internal:${KEY}`,
    INTERNAL_API_SECRET: SECRET,
    EGRESS_ALLOWLIST: upstream.host,
    LOCAL_SANDBOX_ENABLED: "true",
  });
  api = new Http(url, { authorization: `Bearer ${KEY}` });
});
afterAll(() => cleanup.close());

const execute = (body: object | string, headers?: Record<string, string>) =>
  api.call<{ output: { result: unknown; stdout: string }; error: unknown }>("POST", PATH, body, headers);
const deadlineIn = (ms: number) => ({ "x-sim-execution-deadline-ms": String(Date.now() + ms) });
const variable = (name: string, type: string, value: unknown) => ({ [`id-${name}`]: { name, type, value } });

async function token({ secret = SECRET, alg = "HS256", iss = "sim-internal", aud = "sim-api", exp = "5m" } = {}) {
  const jwt = new SignJWT({ iss, aud }).setProtectedHeader({ alg }).setExpirationTime(exp);
  return { authorization: `Bearer ${await jwt.sign(Buffer.from(secret))}` };
}

test.for([
  [
    "both syntaxes reach blocks, and one that did not run is null",
    {
      code: "return [<myapi.n>, {{myapi.n}}, {{KEY}}, {{city}}, <skipped>, <skipped.x> ?? 'none']",
      blockData: { b1: { n: 1 } },
      blockNameMapping: { "My API": "b1", "my api": "b3", skipped: "b2" },
      envVars: { KEY: "k" },
      params: { city: "Oslo" },
    },
    [1, 1, "k", "Oslo", null, "none"],
  ],
  [
    "workflow variables are converted to their types",
    {
      code: "return [<variable.maxrows>, <variable.Max Rows>, <variable.on>, <variable.o.a>, <variable.bad>, <variable.s>]",
      workflowVariables: {
        ...variable("Max Rows", "number", "5"),
        ...variable("on", "boolean", " TRUE"),
        ...variable("o", "object", '{"a": [1]}'),
        ...variable("bad", "json", '1, "x": 2'),
        ...variable("s", "string", "5"),
      },
    },
    [5, 5, true, [1], '1, "x": 2', "5"],
  ],
  [
    "a custom tool's params are globals, beside the context's",
    {
      code: "const n = 3; return [city, n, globalThis.__blockRef_0, typeof _context, Object.keys(params)]",
      isCustomTool: true,
      params: { city: "Oslo", n: 1, params: 1, undefined: 1, _context: {} },
      contextVariables: { __blockRef_0: [2] },
    },
    ["Oslo", 3, [2], "undefined", ["city", "n", "params", "undefined"]],
  ],
  [
    "a custom tool sees the variables that Sim repeats in its params, though none is selected",
    {
      code: "return [envVars.A, params.envVars.A, environmentVariables, params.large.length]",
      isCustomTool: true,
      envVars: { A: "é" },
      secretScope: "selected",
      params: { envVars: { A: "é" }, large: "é".repeat(300_000) },
    },
    ["é", "é", {}, 300_000],
  ],
  [
    "a block with no output leaves a template's braces alone, and a variable fills a pattern",
    {
      code: "// sim.values.read(x)\nreturn ['Hi {{api.n}}', /^{{P}}$/i.test('ABBC'), 'sim.files.readText(f)'.length]",
      blockNameMapping: { api: "b1" },
      envVars: { P: "ab+c" },
    },
    ["Hi {{api.n}}", true, 21],
  ],
  ["globals are gone in the next run", { code: "return typeof city", params: { city: "x" } }, "undefined"],
  [
    "only the selected secrets are given",
    {
      code: "return environmentVariables",
      envVars: { A: "a", B: "b" },
      secretScope: "selected",
      mountedSecrets: ["A", "C"],
    },
    { A: "a" },
  ],
  [
    "Python has json, globals, both syntaxes and a result variable",
    {
      language: "python",
      code: "__sim_result__ = [json.loads('1'), globals()['__blockRef_0'], <a.n>, {{a.n}}]",
      contextVariables: { __blockRef_0: 2 },
      blockData: { id: { n: 3 } },
      blockNameMapping: { a: "id" },
    },
    [1, 2, 3, 3],
  ],
  [
    "empty and unknown fields are ignored",
    { code: "", params: null, workspaceId: "", timeout: "900", title: "t" },
    null,
  ],
] as const)("%s", async ([, request, result], { skip }) => {
  skip("language" in request && request.language === "python" && process.platform !== "linux");
  const { status, body } = await execute(request);
  expect([status, body]).toEqual([
    200,
    { success: true, output: { result, stdout: "", executionTime: expect.any(Number) } },
  ]);
});

test.runIf(process.platform === "linux")("an integer keeps its digits on the way in and out", async () => {
  const { text } = await execute(
    '{"language": "python", "code": "return n + 1", "contextVariables": {"n": 9007199254740992}}',
  );
  expect(text).toContain('"result":9007199254740993');
});

test("an error quotes the author's own line, masked", async () => {
  const { status, body } = await execute({
    code: "console.log('x');\n  globalThis.__blockRef_0.y",
    sourceCode: "console.log('x');\n  <api.x>.y // a-long-secret",
    envVars: { KEY: "a-long-secret" },
  });
  expect(status).toBe(422);
  expect(body).toMatchObject({
    success: false,
    error: expect.stringMatching(/^Line 2 .*TypeError/),
    output: { result: null, stdout: "x" },
    debug: { line: 2, errorType: "TypeError", lineContent: "<api.x>.y // ***" },
  });
});

test("a timeout has no floor, and the deadline header caps it", async () => {
  const code = "for (;;);";
  expect(await execute({ code, timeout: 50 })).toMatchObject({
    status: 408,
    body: { error: "Function execution timed out after 50ms" },
  });
  expect((await execute({ code, executionId: "resumed" }, deadlineIn(200))).status).toBe(408);
  expect((await execute({ code: upstream.call("/late") }, deadlineIn(-1))).status).toBe(408);
  expect((await execute({ code: "", executionId: "resumed" }, deadlineIn(60_000))).status).toBe(200);
  expect(upstream.count("/late")).toBe(0);
});

test("cancelling the execution's workflow answers 499", async () => {
  const answer = execute({ code: upstream.call("/gate/cancel"), executionId: "e", workspaceId: "w" }, await token());
  await upstream.reached("/gate/cancel");
  expect((await api.call("POST", "/v1/workflows/e/cancel?tenant=w")).body).toEqual({ cancelled: 1 });
  expect(await answer).toMatchObject({ status: 499, body: { success: false } });
});

test("a custom tool's workspace and execution are those in its params", async () => {
  const params = { _context: { workspaceId: "space", executionId: "tool", userId: "u" } };
  const answer = execute({ code: upstream.call("/gate/tool"), isCustomTool: true, params });
  await upstream.reached("/gate/tool");
  expect((await api.call("POST", "/v1/workflows/tool/cancel?tenant=space")).body).toEqual({ cancelled: 1 });
  expect((await answer).status).toBe(499);
});

test("a variable's value is nowhere outside the credentials, wherever Sim copied it", () => {
  const value = "p4ss";
  const request = {
    code: `return "${value}"`,
    sourceCode: `return "${value}" // shown`,
    envVars: { KEY: value },
    params: { envVars: { KEY: value } },
    contextVariables: { __blockRef_0: value },
    blockData: { b: value },
    blockNameMapping: { api: "b" },
    workflowVariables: variable("v", "string", value),
  };
  const { credentials, ...stored } = readExecuteRequest(JSON.stringify(request), Infinity, readSettings({}));
  expect(JSON.stringify(stored)).not.toContain(value);
  const { spec, inputs } = reveal({ spec: stored.spec, inputs: [stored.input], credentials });
  expect(spec).toMatchObject({ code: request.code, sim: { sourceCode: request.sourceCode } });
  expect(String(inputs[0]).split(value)).toHaveLength(5);
});

test.each([
  ["const { A, B: b = 1, ['C']: c } = environmentVariables", "", "ABC"],
  ["let A; ({ A } = (environmentVariables))", "", "A"],
  ["const { ...all } = environmentVariables", "", "ABC"],
  ["(environmentVariables)\n  ?.A + environmentVariables?.[`B`]", "", "AB"],
  ["'http://host/{{A}}'; /\\//.test(`//${{{B}}}`) /* {{C}} */", "", "AB"],
  ["// {{A}}\nmyenvironmentVariables.B", "", ""],
  ["# {{A}}\nenvironmentVariables.get('B'), '#', f\"{environmentVariables['C']}\"", "", "BC"],
  ["environmentVariables[key]", "", ""],
  ["environmentVariables[key]", "value-b", "B"],
  ["JSON.stringify(params.envVars)", "value-a value-c", "AC"],
  ["`${`//`}` + {{A}}", "value-a", "A"],
  ["1", "value-a", ""],
])("%j, having logged %j, has Sim hide %j", (code, stdout, expected) => {
  const language = code.startsWith("#") ? "python" : "javascript";
  const body = JSON.stringify({ code, language, envVars: { A: "value-a", B: "value-b", C: "value-c" } });
  const parsed = readExecuteRequest(body, Infinity, readSettings({}));
  expect(variablesNamed(parsed)({ stdout, runMs: 0 }).join("")).toBe(expected);
});

test("a disconnect cancels the run", async () => {
  const controller = new AbortController();
  const body = JSON.stringify({ code: upstream.call("/gate/leave") });
  const answer = fetch(api.url + PATH, { method: "POST", body, headers: await token(), signal: controller.signal });
  await upstream.reached("/gate/leave");
  const dropped = upstream.dropped("/gate/leave");
  controller.abort();
  await expect(answer).rejects.toThrow("aborted");
  await dropped;
});

test("the names of the secrets that the code uses are given on request, also when it fails", async () => {
  const request = {
    code: "throw [{{ A }}, environmentVariables.B, environmentVariables['C'], '{{OTHER}}']",
    envVars: { A: "", B: "", C: "", D: "" },
  };
  const { headers, body } = await execute(request, { "x-sim-request-private-tool-metadata": "names-v1" });
  expect(headers.get("x-sim-private-tool-metadata")).toBe("names-v1");
  expect(body).toMatchObject({ success: false, __resolvedSecretNames: ["A", "B", "C"] });
  expect((await execute(request)).body).not.toHaveProperty("__resolvedSecretNames");
});

test.each([
  [{ sandboxId: "s" }, /sandboxId.*storage/],
  [{ code: "return (await sim.values.read(globalThis.x))" }, /sim\.values.*storage/],
  [{ code: "await sim.files.readBase64(f)" }, /sim\.files.*storage/],
  [{ outputs: { files: [{ sandboxPath: "/a" }] } }, /sandboxPath/],
  [{ language: "shell" }, /language.*shell/],
  [{ timeout: "soon" }, /timeout/],
])("%j is refused by name", async (fields, message) => {
  const { status, body } = await execute({ code: "", ...fields });
  expect([status, body.error]).toEqual([400, { code: "invalid_request", message: expect.stringMatching(message) }]);
});

test("only a valid token is taken, and only on this route", async () => {
  expect((await execute({ code: "" }, await token())).status).toBe(200);
  for (const flaw of [{ secret: `${SECRET}x` }, { alg: "HS384" }, { iss: "x" }, { aud: "x" }, { exp: "-1m" }]) {
    expect((await execute({ code: "" }, await token(flaw))).status).toBe(401);
  }
  expect((await execute({ code: "" }, { authorization: `Bearer ${SECRET}` })).status).toBe(401);
  expect((await api.call("POST", "/v1/runs", { code: "" }, await token())).status).toBe(401);
});

test("EXECUTOR_PROFILE=tool gives code that profile's modules", async () => {
  const tool = new Http((await startFnq(cleanup, "dev", { EXECUTOR_PROFILE: "tool" })).url);
  const request = {
    code: "return require('path').join(<a>, {{a}})",
    blockData: { 1: "x" },
    blockNameMapping: { a: "1" },
  };
  expect((await tool.call("POST", PATH, request)).body).toMatchObject({ output: { result: "x/x" } });
});

test("a run that fnq cannot start is a 500", async () => {
  const bare = new Http((await startFnq(cleanup, "dev")).url);
  expect((await bare.call("POST", PATH, { code: "", language: "python" })).status).toBe(500);
});

test("any inputs arrive whole", () => {
  const settings = readSettings({});
  const key = fc.oneof(fc.string({ unit: "binary" }), fc.constantFrom("__proto__", '":{', "constructor"));
  const values = fc.dictionary(key, fc.jsonValue());
  const property = fc.property(
    values,
    values,
    fc.jsonValue(),
    key,
    fc.nat(2),
    (params, globals, output, id, indent) => {
      const request = {
        code: "",
        params,
        contextVariables: globals,
        blockData: { [id]: output },
        blockNameMapping: { b: id },
      };
      const { input } = readExecuteRequest(JSON.stringify(request, undefined, indent), Infinity, settings);
      const layer = JSON.parse(input);
      expect(JSON.stringify([layer.params, layer.globals ?? {}, layer.blocks])).toBe(
        JSON.stringify([params, globals, { b: output }]),
      );
    },
  );
  fc.assert(property, { seed: 7 });
});
