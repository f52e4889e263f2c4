import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { SLOW_CALL_THREADS } from "../src/launch.ts";
import { CAN_CONFINE, spawnRunner } from "../src/supervisor/spawn-runner.ts";
import { startEngine } from "./harness.ts";

const preload = (name) => ["--require", `${import.meta.dirname}/${name}`];
const filtersOf = (path) => Number(/^Seccomp_filters:\s*(\d+)/m.exec(readFileSync(`${path}/status`, "utf8"))[1]);

describe.runIf(CAN_CONFINE)("on Linux", () => {
  test("a runner's own Node is refused files, sockets and other processes, and still serves runs", async () => {
    const directory = mkdtempSync(`${tmpdir()}/fnq-confinement-`);
    writeFileSync(`${directory}/secret`, "key");
    const connected = vi.fn();
    const server = createServer(connected).listen(0, "127.0.0.1");
    const other = spawn("sleep", ["60"]);
    onTestFinished(() => {
      other.kill();
      server.close();
      rmSync(directory, { recursive: true });
    });
    await once(server, "listening");

    const targets = JSON.stringify({ directory, port: server.address().port, pid: other.pid });
    const runner = spawnRunner(true, [`--title=${targets}`, ...preload("confinement-probe.mjs")]);
    const { run } = startEngine(runner);
    const outcomes = JSON.parse((await once(runner.stderr, "data"))[0]);

    expect(Object.keys(outcomes).length).toBeGreaterThan(20);
    expect(Object.entries(outcomes).filter(([, code]) => code !== "EPERM")).toEqual([]);
    expect([readdirSync(directory), connected.mock.calls, other.signalCode]).toEqual([["secret"], [], null]);
    expect(await run()).toMatchObject({ result: "1" });
  });

  test("every thread has the filter, also those that start later", async () => {
    const runner = spawnRunner();
    const source = "async (fnq) => () => fnq.require('zlib').gzipSync('a').length";
    expect(await startEngine(runner).run({ source })).toMatchObject({ result: "21" });
    const threads = readdirSync(`/proc/${runner.pid}/task`);
    expect(threads.length).toBeGreaterThan(SLOW_CALL_THREADS);
    for (const id of threads) expect(filtersOf(`/proc/${runner.pid}/task/${id}`)).toBe(filtersOf("/proc/self") + 2);
  });

  test.each(["keepWarm", "run"])("if runners cannot be confined, %s says why and names the setting", async (way) => {
    const { engine, run } = startEngine(spawnRunner(true, preload("no-seccomp.mjs")));
    await expect(way === "run" ? run() : engine.keepWarm()).rejects.toThrow(
      /could not confine itself: seccomp failed with ENOSYS\. .*CONFINE_RUNNERS=false/,
    );
  });
});

test("runners that are not confined work, and the worker says so once", async () => {
  const { engine, observer, run } = startEngine(spawnRunner(), { CONFINE_RUNNERS: "false", RUNNER_PROCESSES: "2" });
  await engine.keepWarm();
  expect(await run()).toMatchObject({ result: "1" });
  expect(observer.runnersUnconfined).toHaveBeenCalledOnce();
});
