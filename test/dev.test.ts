import { spawnSync } from "node:child_process";
import { chmodSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test } from "vitest";
import { firstLog } from "./harness/events.ts";
import { FnqProcess, ROOT, startFnq } from "./harness/fnq.ts";
import { Http } from "./harness/http.ts";
import { Cleanup, descendantsOf, processTable } from "./harness/processes.ts";

const cleanup = new Cleanup();
afterEach(() => cleanup.close());

const stillRunning = (rows) => processTable().filter(({ pid }) => rows.some((row) => row.pid === pid));

test("Ctrl-C leaves nothing behind, even with a function that never ends", async () => {
  const fnq = await startFnq(cleanup, "dev", { DRAIN_TIMEOUT_MS: "100" });
  const { id } = await new Http(fnq.url).submit({ code: "console.log('go'); for (;;) {}" });
  await firstLog(fnq.url, id);
  const children = descendantsOf(fnq.pid);
  expect(children.map(({ command }) => command)).toContainEqual(expect.stringContaining("redis-server"));

  fnq.signal("SIGINT", { wholeGroup: true });
  expect(await fnq.exited).toBe(0);
  expect(stillRunning(children)).toEqual([]);
});

test("after kill -9 its children end, and the next start has its runs and its key", async () => {
  const DATA_DIR = join(cleanup.tempDir(), "a folder whose path is too long for a socket ".repeat(3).trim());
  const first = await startFnq(cleanup, "dev", { DATA_DIR, WORKER_CONCURRENCY: "1" });
  const api = new Http(first.url);
  const finished = await api.run({ code: "return 'kept'" });
  const running = await api.submit({ code: "console.log('go'); await new Promise(() => {})", timeoutMs: 1000 });
  const queued = await api.submit({ code: "return {{KEY}}", env: { KEY: "a-secret-value" } });
  await firstLog(first.url, running.id);
  const children = descendantsOf(first.pid);

  await first.kill();
  const again = new Http((await startFnq(cleanup, "dev", { DATA_DIR })).url);
  expect(stillRunning(children)).toEqual([]);
  const stored = readdirSync(join(DATA_DIR, "appendonlydir")).map((file) =>
    readFileSync(join(DATA_DIR, "appendonlydir", file), "latin1"),
  );
  expect(stored.join().replaceAll('"result":"a-secret-value"', "")).not.toContain("a-secret-value");
  expect(await again.get(finished.id)).toEqual(finished);
  expect(await again.outcome(queued.id)).toMatchObject({ result: "a-secret-value" });
  expect(await again.outcome(running.id)).toMatchObject({ attempts: 2, stdout: "go\n", error: { code: "timeout" } });
});

test("a port or a data folder that is in use stops the start with one line", async () => {
  const DATA_DIR = cleanup.tempDir();
  const first = await startFnq(cleanup, "dev", { DATA_DIR });
  const { port } = new URL(first.url);
  for (const [env, message] of [
    [{ PORT: port, DATA_DIR }, `fnq: Port ${port} on 127.0.0.1 is already in use. Stop what holds it, or set PORT.\n`],
    [{ DATA_DIR }, `fnq: Another fnq is using ${DATA_DIR}. Stop it, or set DATA_DIR.\n`],
  ]) {
    const second = new FnqProcess(cleanup, "dev", env);
    expect([await second.exited, second.stderr]).toEqual([1, message]);
  }
  expect((await new Http(first.url).run({ code: "return 1" })).result).toBe(1);
});

test.each([
  ["dev", { PORT: "eighty" }, "PORT"],
  ["dev", { EGRESS_ALLOWLIST: "https://example.com/" }, "EGRESS_ALLOWLIST"],
  ["dev", { ENCRYPTION_KEY: "short" }, "ENCRYPTION_KEY"],
  ["dev", { HOST: "0.0.0.0" }, "API_KEYS"],
  ["dev", { DATA_DIR: "/dev/null/data" }, "DATA_DIR"],
  ["worker", {}, "REDIS_URL"],
])("fnq %s with %o stops with one line that names %s", async (role, env, name) => {
  const fnq = new FnqProcess(cleanup, role, env);
  expect(await fnq.exited).toBe(1);
  expect(fnq.stderr).toMatch(new RegExp(`^fnq: .*${name}.*\n$`));
});

test("with an old Node and no installer, the set-up prints the command to run", () => {
  const checkout = cleanup.tempDir();
  const bin = join(checkout, "bin");
  mkdirSync(bin);
  mkdirSync(join(checkout, "scripts"));
  symlinkSync(join(ROOT, "scripts/with-tools"), join(checkout, "scripts/with-tools"));
  for (const tool of ["dirname", "sed", "cat", "uname"]) {
    symlinkSync(spawnSync("sh", ["-c", `command -v ${tool}`], { encoding: "utf8" }).stdout.trim(), join(bin, tool));
  }
  writeFileSync(join(bin, "node"), "#!/bin/sh\necho v20.1.0\n");
  chmodSync(join(bin, "node"), 0o755);

  const { status, stdout, stderr } = spawnSync(join(checkout, "scripts/with-tools"), ["true"], {
    env: { PATH: bin },
    encoding: "utf8",
  });
  expect([status, stdout]).toEqual([1, ""]);
  expect(stderr).toContain(
    `micromamba create --yes --prefix "${checkout}/.tools" --channel conda-forge nodejs=24 redis-server`,
  );
});
