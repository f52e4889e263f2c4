import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import manifest from "../package.json" with { type: "json" };
import { Cli, cli } from "./harness/cli.ts";
import { startFnq } from "./harness/fnq.ts";
import { Cleanup, freePort } from "./harness/processes.ts";
import { Upstream } from "./harness/upstream.ts";

const KEY = "key-0123456789abcdef";
const cleanup = new Cleanup();
const cwd = cleanup.tempDir();
let upstream: Upstream;
let url: string;

const asOnWindows = (text: string): string => `\uFEFF${text.replaceAll("\n", "\r\n")}`;
const FILES = {
  "sum.js": asOnWindows("console.log({{TOKEN}});\nreturn [params.a + <cart.total>, environmentVariables];\n"),
  "blocks.json": asOnWindows('{\n"Cart": {"total": 2}\n}\n'),
  "saved.env": asOnWindows("TOKEN=\"secret # value\"\n# a comment\nexport SHORT='x'\rNODE_OPTIONS=--not-an-option\n"),
  "fails.js": asOnWindows("console.log('before');\n\tconst a = null.b;\n"),
  "exact.py": 'return [params["n"] + 1, params["x"]]',
  "broken.json": '{\n"a": 1,\n}',
  "latin1.js": Buffer.from("return 'é'", "latin1"),
};

beforeAll(async () => {
  for (const [name, content] of Object.entries(FILES)) writeFileSync(join(cwd, name), content);
  upstream = await Upstream.start(cleanup);
  const env = { API_KEYS: `me:${KEY}`, EGRESS_ALLOWLIST: upstream.host, LOCAL_SANDBOX_ENABLED: "true" };
  ({ url } = await startFnq(cleanup, "dev", env));
});
afterAll(() => cleanup.close());

describe.each(["with no server", "with --url"])("%s", (backend) => {
  const start = (args: string[], stdin?: string): Cli =>
    new Cli(backend === "with --url" ? [...args, "--url", url] : args, {
      cwd,
      stdin,
      env: { FNQ_API_KEY: KEY, EGRESS_ALLOWLIST: upstream.host },
    });

  test("files saved on Windows behave like clean ones", async () => {
    const args = ["run", "sum.js", "--params", '{"a": 1}', "--blocks", "blocks.json", "--env-file", "saved.env"];
    const { status, stdout, stderr } = await start(args).ended;
    expect([status, stderr]).toEqual([0, "***\n"]);
    expect(JSON.parse(stdout)).toEqual([3, { TOKEN: "secret # value", SHORT: "x", NODE_OPTIONS: "--not-an-option" }]);
  });

  test("a failure shows its line with a caret, and exits with 1", async () => {
    expect(await start(["run", "fails.js"]).ended).toEqual({
      status: 1,
      stdout: "",
      stderr: [
        "before",
        "fails.js:2:17: TypeError: Cannot read properties of null (reading 'b') [runtime_error]",
        " 2 | \tconst a = null.b;",
        "   | \t               ^",
        "",
      ].join("\n"),
    });
  });

  test.runIf(process.platform === "linux")("a .py file is Python, and numbers keep their digits", async () => {
    const { stdout } = await start(["run", "exact.py", "--params", '{"n": 12345678901234567890, "x": 1.0}']).ended;
    expect(stdout).toBe("[12345678901234567891,1.0]\n");
  });

  test.runIf(process.platform === "linux")(
    "keys that look like numbers keep their order, in both directions",
    async () => {
      const args = ["run", "--language", "python", "--params", '{"by": {"9": 1, "b": 2, "3": 3}}'];
      const { stdout } = await start(args, 'return {**params["by"], 1: 4}').ended;
      expect(stdout).toBe('{"9":1,"b":2,"3":3,"1":4}\n');
    },
  );

  test("logs and yields appear while the function runs, and its calls at the end", async () => {
    const gate = `/gate/${encodeURIComponent(backend)}`;
    const code = `export default async function* (_, context) {
      console.log("first"); yield context.n; await apis.execute("gate"); console.log("last"); return "end" }`;
    const apis = JSON.stringify({ gate: { url: `http://${upstream.host}${gate}` } });
    const running = start(["run", "--profile", "agent", "--context", '{"n": 7}', "--apis", apis], code);
    await running.logged("yield 7");
    upstream.open(gate);
    expect(await running.ended).toEqual({
      status: 0,
      stdout: '"end"\n',
      stderr: expect.stringMatching(/^first\nyield 7\nlast\napi gate ok \d+ ms\n$/),
    });
  });

  test("Ctrl-C cancels the run", async () => {
    const running = start(
      ["run", "--json"],
      "console.log('started'); await new Promise(() => setInterval(() => {}, 99))",
    );
    await running.logged("started");
    running.child.kill("SIGINT");
    const { status, stdout } = await running.ended;
    expect([status, JSON.parse(stdout).status]).toEqual([130, "cancelled"]);
  });

  test("check finds mistakes, and judges references only when given names", async () => {
    expect(await start(["check", "sum.js"]).ended).toMatchObject({ status: 0, stderr: "" });
    const { status, stderr } = await start(["check", "sum.js", "--blocks", "blocks.json"]).ended;
    expect(status).toBe(1);
    expect(stderr).toMatch(/^sum.js:1:13: .*TOKEN.*\[unknown_reference\]\n 1 \| console.*\n {3}\| {13}\^\n$/);
  });

  test("warnings, and an error's data and cause, are shown", async () => {
    const idle = await start(["run"], "function main() { return 1 }").ended;
    expect([idle.status, idle.stdout]).toEqual([0, "null\n"]);
    expect(idle.stderr).toMatch(/^<stdin>:1:\d+: Warning: .*main.*\[never_called\]\n 1 \| function main/);
    const code = 'throw Object.assign(new Error("outer", { cause: new RangeError("inner") }), { status: 404 })';
    const { stderr } = await start(["run"], code).ended;
    expect(stderr).toMatch(/\n {2}data: \{"status":404\}\n {2}caused by RangeError: inner\n$/);
  });

  test("--limits apply, and --tenant and --metadata come back with the run", async () => {
    const args = ["run", "--json", "--limits", '{"cpuMs": 50}', "--metadata", '{"plan": "free"}', "--tenant", "shop"];
    const { status, stdout } = await start(args, "for (;;);").ended;
    expect(status).toBe(1);
    expect(JSON.parse(stdout)).toMatchObject({
      error: { code: "cpu_limit" },
      tenant: "shop",
      metadata: { plan: "free" },
    });
  });

  test("a request that is refused is a wrong call", async () => {
    const { status, stderr } = await start(["run", "exact.py", "--profile", "tool"]).ended;
    expect([status, stderr]).toEqual([2, "fnq: language: python needs the workflow profile, not tool.\n"]);
  });
});

test.each([
  [["run", "absent.js"], /absent.js: there is no such file/],
  [["run", "."], /it is a folder/],
  [["run", "latin1.js"], /not UTF-8/],
  [["run", "--params", "broken.json"], /--params broken.json is not valid JSON.*line 3/],
  [["run", "--blocks", "[1]"], /--blocks must be a JSON object/],
  [["run", "--params", "-"], /only once/],
  [["run", "--timeout-ms", "1s"], /--timeout-ms.*whole number/],
  [["run", "--url", "localhost:8080"], /--url must be like http/],
  [["run", "--limits", '{"memory": 64}'], /Unknown field "memory" in limits/],
  [["run", "--metadata", '{"n": 1}'], /metadata.n/],
  [["rnu"], /unknown command.*run/],
])("%j is a wrong call, told in one line", async (args, message) => {
  const { status, stdout, stderr } = await cli(args, { cwd });
  expect([status, stdout]).toEqual([2, ""]);
  expect(stderr).toMatch(/^fnq: .*\n$/);
  expect(stderr).toMatch(message);
});

test("a bad setting, a wrong key and a server that is down are each told in one line", async () => {
  const nowhere = `http://127.0.0.1:${await freePort()}`;
  const results = await Promise.all([
    cli(["run"], { env: { ISOLATE_MEMORY_MB: "lots" } }),
    cli(["run", "--url", url, "--api-key", "wrong"]),
    cli(["check", "--url", nowhere]),
  ]);
  expect(results.map(({ status }) => status)).toEqual([2, 2, 2]);
  expect(results.map(({ stderr }) => stderr)).toEqual([
    expect.stringMatching(/^fnq: Bad setting ISOLATE_MEMORY_MB.*\n$/),
    expect.stringMatching(/^fnq: .*API key.*FNQ_API_KEY\.\n$/),
    expect.stringMatching(/^fnq: Cannot reach fnq.*ECONNREFUSED.*Check --url.*\n$/),
  ]);
});

test("--timeout-ms ends a function that does not", async () => {
  const { status, stderr } = await cli(["run", "--profile", "tool", "--timeout-ms", "50"], { stdin: "for (;;);" });
  expect(status).toBe(1);
  expect(stderr).toMatch(/50 ms.*\[timeout\]/);
});

test("--version and --help", async () => {
  expect(await cli(["--version"])).toEqual({ status: 0, stdout: `${manifest.version}\n`, stderr: "" });
  expect((await cli(["--help"])).stdout).toMatch(/run .*\n +check .*batch .*runs .*dev .*api .*worker /s);
});
