import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Cli } from "./harness/cli.ts";
import { FNQ, startFnq } from "./harness/fnq.ts";
import { Cleanup } from "./harness/processes.ts";
import { Upstream } from "./harness/upstream.ts";

const cleanup = new Cleanup();
const cwd = cleanup.tempDir();
let upstream: Upstream;
let url: string;

const numbered = (count: number): string => Array.from({ length: count }, (_, n) => `{"n": ${n}}\n`).join("");
const records = (stdout: string): object[] =>
  stdout
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line) as object);

beforeAll(async () => {
  upstream = await Upstream.start(cleanup);
  const files = {
    "times.js": 'if (params.n < 0) { console.log("odd"); throw new Error("negative") }\nreturn params.n * params.by',
    "block.js": "return [params.n, <a.x>, <b.x>]",
    "calls.js": `if (params.n > 0) await fetch("http://${upstream.host}" + params.path); return params.n`,
    "windows.jsonl": '\uFEFF{"n": 1}\r\n\r\n{"n": -1}\r\n{"n": 3, "by": 100}',
  };
  for (const [name, content] of Object.entries(files)) writeFileSync(join(cwd, name), content);
  const env = { EGRESS_ALLOWLIST: upstream.host, MAX_BATCH_ITEMS: "8", MAX_REQUEST_BYTES: "100000" };
  ({ url } = await startFnq(cleanup, "dev", env));
});
afterAll(() => cleanup.close());

describe.each(["with no server", "with --url"])("%s", (backend) => {
  const withUrl = (): string[] => (backend === "with --url" ? ["--url", url] : []);
  const env = () => ({ EGRESS_ALLOWLIST: upstream.host, MAX_REQUEST_BYTES: "100000" });
  const start = (args: string[], stdin?: string): Cli =>
    new Cli(["batch", ...args, ...withUrl()], { cwd, stdin, env: env() });
  const at = (path: string): string[] => [
    "--params",
    JSON.stringify({ path: `${path}/${encodeURIComponent(backend)}` }),
  ];

  test("each line's outcome is printed in order, under its number", async () => {
    const { status, stdout, stderr } = await start(["times.js", "windows.jsonl", "--params", '{"by": 2}']).ended;
    expect(records(stdout)).toMatchObject([
      { line: 1, result: 2 },
      { line: 3, error: { code: "runtime_error", message: "negative", line: 1 } },
      { line: 4, result: 300 },
    ]);
    expect(stderr).toBe("windows.jsonl:3: odd\nwindows.jsonl:3: negative [runtime_error]\n2 succeeded, 1 failed.\n");
    expect(status).toBe(1);
  });

  test("there may be more lines than one batch takes, or none", async () => {
    const { status, stdout } = await start(["times.js", "--params", '{"by": 1}'], numbered(30)).ended;
    expect([status, records(stdout)]).toEqual([0, Array.from({ length: 30 }, (_, n) => ({ line: n + 1, result: n }))]);
    expect(await start(["times.js"], "\n").ended).toEqual({ status: 0, stdout: "", stderr: "0 succeeded.\n" });
  });

  test("--whole-items gives each line its own blocks, and --json prints whole runs", async () => {
    const args = ["block.js", "--whole-items", "--json", "--blocks", '{"a": {"x": 1}, "b": {"x": 2}}'];
    const { stdout } = await start(args, '{"params": {"n": 0}, "blocks": {"b": {"x": 3}}}').ended;
    expect(records(stdout)).toMatchObject([{ line: 1, status: "succeeded", result: [0, 1, 3] }]);
  });

  test("a bad line is found before anything runs", async () => {
    const { status, stdout, stderr } = await start(["calls.js", ...at("/never")], '{"n": 1}\n\n{n: 2}\n').ended;
    expect([status, stdout, upstream.count(`/never/${encodeURIComponent(backend)}`)]).toEqual([2, "", 0]);
    expect(stderr).toMatch(/^fnq: <stdin>:3: The line is not valid JSON.*\n$/);
  });

  test("a line that is over a limit is named, after the outcomes before it", async () => {
    const { status, stdout, stderr } = await start(
      ["calls.js"],
      `{"n": 0}\n{"big": ${"[".repeat(600)}${"]".repeat(600)}}`,
    ).ended;
    expect([status, records(stdout)]).toEqual([2, [{ line: 1, result: 0 }]]);
    expect(stderr).toMatch(/^fnq: <stdin>:2: .*MAX_JSON_DEPTH.*\n$/);
  });

  test("Ctrl-C cancels what has not finished, and keeps what has", async () => {
    const running = start(["calls.js", "--concurrency", "1", ...at("/gate/stop")], numbered(20));
    await upstream.reached(`/gate/stop/${encodeURIComponent(backend)}`);
    running.child.kill("SIGINT");
    const { status, stdout, stderr } = await running.ended;
    expect([status, records(stdout).slice(0, 2)]).toMatchObject([
      130,
      [{ result: 0 }, { error: { code: "cancelled" } }],
    ]);
    expect(stderr).toMatch(/^1 succeeded, \d cancelled, \d+ not run.\n$/);
  });

  // The pty module of the Python that comes with macOS never returns from spawn.
  test.runIf(process.platform === "linux")("a terminal gets a progress bar", async () => {
    const inTerminal = "import pty, sys; sys.exit(pty.spawn(sys.argv[1:]))";
    writeFileSync(join(cwd, "two.jsonl"), numbered(2));
    const args = ["batch", "calls.js", "two.jsonl", ...at("/gate/bar"), ...withUrl()];
    const running = new Cli(args, { cwd, env: env(), command: ["python3", "-c", inTerminal, ...FNQ] });
    let screen = "";
    running.child.stdout.on("data", (text: string) => (screen += text));
    await expect.poll(() => screen, { timeout: 20_000 }).toMatch(/█+.*░+.* 1\/2/);
    upstream.open(`/gate/bar/${encodeURIComponent(backend)}`);
    expect((await running.ended).stdout).toMatch(/\{"line":2,"result":1\}\r\n.*2 succeeded.\r\n$/s);
  });
});
