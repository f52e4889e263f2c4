import { execFile } from "node:child_process";
import { cpSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { useRegistry } from "../packages/bundler/test/registry.ts";
import { cli } from "./harness/cli.ts";
import { FnqProcess, ROOT } from "./harness/fnq.ts";
import { Http } from "./harness/http.ts";
import { Cleanup } from "./harness/processes.ts";

const INSTALL_TIMEOUT_MS = 300_000;
const cleanup = new Cleanup();
afterAll(() => cleanup.close());

/** As from a user's shell: without what `npm test`, or a git hook, says about this checkout. */
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(npm_|GIT_|NODE_ENV)/.test(name)));

async function shell(cwd: string, command: string, ...args: string[]): Promise<string> {
  return (await promisify(execFile)(command, args, { cwd, env })).stdout;
}

async function tarball(): Promise<string> {
  const dir = cleanup.tempDir();
  return join(dir, (await shell(ROOT, "npm", "pack", "--silent", "--pack-destination", dir)).trim());
}

/** A repository of the checkout's files as they are now, so that uncommitted work is tested too. */
async function gitUrl(): Promise<string> {
  const dir = cleanup.tempDir();
  const files = await shell(ROOT, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard");
  for (const file of files.split("\0")) {
    if (file && existsSync(join(ROOT, file))) cpSync(join(ROOT, file), join(dir, file));
  }
  await shell(dir, "git", "init");
  await shell(dir, "git", "add", "--all");
  await shell(dir, "git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-qm", "Copy");
  return `git+${pathToFileURL(dir)}`;
}

const registry = await useRegistry({ doubler: { files: { "index.js": "module.exports = (n) => n * 2;" } } });

const INSTALLS = [
  { from: "npm pack", source: tarball, cwd: cleanup.tempDir() },
  { from: "a git URL", source: gitUrl, cwd: cleanup.tempDir() },
];

beforeAll(async () => {
  const installs = INSTALLS.map(async ({ source, cwd }) => {
    writeFileSync(join(cwd, "package.json"), '{"type": "module"}');
    await shell(cwd, "npm", "install", "--prefer-offline", "--no-audit", "--no-fund", await source());
  });
  await Promise.all(installs);
}, INSTALL_TIMEOUT_MS);

describe.each(INSTALLS)("installed from $from", ({ cwd }) => {
  const command = [join(cwd, "node_modules/.bin/fnq")] as const;

  test("fnq run runs JavaScript and TypeScript, and names a missing file", async () => {
    const run = (stdin: string, ...args: string[]) => cli(["run", ...args], { stdin, cwd, command });
    expect(await run("console.log('hi'); return 1 + 1")).toEqual({ status: 0, stdout: "2\n", stderr: "hi\n" });
    expect(await run("return 3 as number", "--language", "typescript")).toMatchObject({ stdout: "3\n" });
    expect(await run("", "--env-file", "absent")).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(/^fnq: .*absent/),
    });
  });

  test.runIf(process.platform === "linux")("fnq run runs Python", async () => {
    const ran = await cli(["run", "--language", "python"], { stdin: "return 2 ** 3", cwd, command });
    expect(ran).toEqual({ status: 0, stdout: "8\n", stderr: "" });
  });

  test("fnq dev serves runs, its pages and the typed client", async () => {
    const dev = await new FnqProcess(
      cleanup,
      "dev",
      { ...registry.settings, SANDBOX_CACHE_DIR: cleanup.tempDir() },
      command,
    ).ready();
    const api = new Http(dev.url);
    // Long enough to be compiled in a thread, whose entry is a file of its own.
    expect(await api.run({ code: `return 3 // ${"x".repeat(20_000)}` })).toMatchObject({ result: 3 });
    // npm and the bundler run in processes whose entries are files of their own.
    const importing = { code: "return require('doubler')(2)", packages: ["doubler"], engine: "isolate" };
    expect(await api.run(importing)).toMatchObject({ result: 4, engine: "isolate" });
    // Python's parser is WebAssembly, which stays outside the bundle.
    const checked = await api.call("POST", "/v1/check", { language: "python", code: "if x" });
    expect(checked.body).toMatchObject({ ok: false });
    for (const path of ["/", "/openapi.json", "/metrics"]) expect((await api.call("GET", path)).status).toBe(200);

    const program = `
      import { Fnq, type Run } from "fnq/client";
      const fnq = new Fnq({ url: "${dev.url}" });
      const run: Run<number> = await fnq.run<number>({ code: "return 4" });
      // @ts-expect-error
      export const wrong = () => fnq.run({ code: "", profile: "other" });
      console.log(run.result);`;
    writeFileSync(join(cwd, "use.ts"), program);
    await shell(cwd, join(ROOT, "node_modules/.bin/tsc"), "--noEmit", "--strict", "--module", "nodenext", "use.ts");
    expect(await shell(cwd, process.execPath, "--no-addons", "use.ts")).toBe("4\n");
    expect(await dev.stop()).toBe(0);
  });

  test("the licences of bundled code come with it", () => {
    const licences = readFileSync(join(cwd, "node_modules/fnq/dist/THIRD-PARTY-LICENSES.txt"), "utf8");
    for (const name of ["acorn", "zod", "buffer", "@codemirror/view"]) expect(licences).toContain(`\n${name} `);
    expect(licences).toContain("Permission is hereby granted");
  });
});
