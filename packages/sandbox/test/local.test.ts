import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmod, cp, mkdir, readdir, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Stop } from "@fnq/engine";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { findToolchain } from "../src/local/toolchain.ts";
import {
  begin,
  containing,
  descendants,
  expectRun,
  failsWith,
  isRunning,
  LOCAL,
  python,
  redirect,
  SLEEPER,
  testHarness,
  useFolder,
  useServer,
} from "./harness.ts";
import { useRegistry } from "./registry.ts";

const home = await useServer({ "/go": redirect });
const [registry, folder] = [await useRegistry(), await useFolder()];
const onLinux = process.platform === "linux";

afterEach(() => void vi.unstubAllEnvs());

describe.runIf(onLinux)("the host", () => {
  test("its files and settings are out of sight", async () => {
    vi.stubEnv("WORKER_SECRET", "hidden");
    await writeFile(join(folder, "note"), "");
    const paths = [join(folder, "note"), import.meta.filename, "/etc/shadow"];
    const code = "import os\nreturn [list(filter(os.path.exists, params['paths'])), 'WORKER_SECRET' in os.environ]";
    expect(await testHarness(LOCAL).result(python(code, { params: { paths } }))).toEqual([[], false]);
  });

  test("a Python in a private temporary folder works, though each run has a /tmp of its own", async () => {
    const { python: system } = await findToolchain(undefined);
    const copy = join(folder, "private/bin/python3");
    await mkdir(join(folder, "private"), { mode: 0o700 });
    await cp(system, copy);
    await symlink(join(system, "../../lib"), join(folder, "private/lib"));
    const code =
      "import subprocess, sys\nreturn [sys.executable, subprocess.call([sys.executable, '-c', 'import csv'])]";
    expect(await testHarness({ ...LOCAL, LOCAL_SANDBOX_PYTHON: copy }).result(python(code))).toEqual([copy, 0]);
  });

  test("memory that no limit would count is refused", async () => {
    const code = `import ctypes, errno
libc = ctypes.CDLL(None, use_errno=True)
calls = [lambda: libc.memfd_create(b'x', 0), lambda: libc.shmget(0, 4096, 0o600), lambda: libc.unshare(0x10000000)]
return [[call(), errno.errorcode[ctypes.get_errno()]] for call in calls]`;
    expect(await testHarness(LOCAL).result(python(code))).toEqual([
      [-1, "ENOSYS"],
      [-1, "ENOSYS"],
      [-1, "ENOSPC"],
    ]);
  });

  test("a run's children end with it, and closing leaves no process", async () => {
    const before = new Set(descendants(process.pid));
    const ours = (): number[] => descendants(process.pid).filter((pid) => !before.has(pid) && isRunning(pid));
    const harness = testHarness(LOCAL);
    const parent = await begin(
      harness,
      python(`import os, time\nfor _ in range(30):\n    if os.fork() == 0: os.setsid(); time.sleep(600)\n${SLEEPER}`),
    );
    const started = ours();
    expect(started.length).toBeGreaterThan(30);
    await parent.cancel();
    await expect.poll(() => ours().length).toBeLessThan(15);
    const left = ours();
    await harness.executor.close();
    // The kernel empties a namespace a moment after its first process has ended.
    await expect.poll(() => left.filter(isRunning), { timeout: 5000 }).toEqual([]);
  });

  test("nothing survives a worker that is killed", async () => {
    const temporary = join(folder, "killed");
    await mkdir(temporary);
    const worker = spawn(process.execPath, [join(import.meta.dirname, "sleeping-worker.ts")], {
      env: { ...process.env, TMPDIR: temporary },
      stdio: ["ignore", "pipe", "inherit"],
    });
    onTestFinished(() => void worker.kill("SIGKILL"));
    await once(worker.stdout, "data");
    const started = descendants(Number(worker.pid));
    expect(started.length).toBeGreaterThan(4);
    worker.kill("SIGKILL");
    await expect.poll(() => started.filter(isRunning), { timeout: 5000 }).toEqual([]);
    expect(await readdir(temporary)).toEqual([]);
  });

  test.each([
    [false, failsWith("worker_lost")],
    [true, { status: "cancelled" }],
  ])("a run whose session dies is repeated only if it is retrySafe (%s)", async (retrySafe, expected) => {
    const before = new Set(descendants(process.pid));
    const sessionFailed = vi.fn();
    const placed = vi.fn();
    const harness = testHarness(LOCAL, { sessionFailed, sandboxRunPlaced: placed });
    const sleeper = await begin(harness, python(SLEEPER), retrySafe);
    process.kill(Number(descendants(process.pid).find((pid) => !before.has(pid))), "SIGKILL");
    await expect.poll(() => placed.mock.calls.length, { timeout: 10_000 }).toBe(retrySafe ? 2 : 1);
    expectRun(await (retrySafe ? sleeper.cancel() : sleeper.finished), expected);
    expect(await harness.result(python("return 1"))).toBe(1);
    expect(sessionFailed).toHaveBeenCalledOnce();
  });
});

describe.runIf(onLinux)("where it cannot work", () => {
  test.each([
    ["no bubblewrap", undefined, "bwrap"],
    [
      "a bubblewrap that is refused",
      "#!/bin/sh\necho 'bwrap: No permissions to create a namespace' >&2\nexit 1",
      "No permissions",
    ],
  ])("%s turns it off, with the reason", async (name, script, reason) => {
    const bin = join(folder, name);
    await mkdir(bin);
    await chmod(folder, 0o755);
    if (script) await writeFile(join(bin, "bwrap"), script, { mode: 0o755 });
    vi.stubEnv("PATH", script ? `${bin}:${process.env.PATH}` : bin);
    const sandboxOff = vi.fn();
    const { run, result } = testHarness(LOCAL, { sandboxOff });
    const message = containing(new RegExp(`${reason}.*E2B_ENABLED`));
    for (const request of [python("return 1"), { code: "require('os')" }]) {
      expectRun(await run(request), failsWith("sandbox_disabled", { message }));
    }
    expect(sandboxOff.mock.calls).toEqual([[containing(reason)]]);
    expect(await result({ code: "return 1" })).toBe(1);
  });
});

describe.runIf(onLinux)("installed sets", () => {
  test("they are shared by tenants and kept for the next worker, and pip's own setting is the default", async () => {
    vi.stubEnv("PIP_CONFIG_FILE", "/dev/null");
    vi.stubEnv("PIP_EXTRA_INDEX_URL", "");
    vi.stubEnv("PIP_INDEX_URL", registry.settings.SANDBOX_PIP_INDEX_URL);
    const settings = { ...LOCAL, SANDBOX_CACHE_DIR: join(folder, "cache") };
    const request = (tenant: string) =>
      python("import shouter\nreturn shouter.shout('a')", { packages: ["shouter"], tenant });
    const [first, next] = [testHarness(settings), testHarness(settings)];
    expect(await Promise.all([first.result(request("a")), first.result(request("b"))])).toEqual(["A", "A"]);
    expect(await next.result(request("a"))).toBe("A");
    expect(registry.seen.filter((path) => path.endsWith(".whl"))).toHaveLength(1);

    const reach = python(`import urllib.request\nurllib.request.urlopen('${registry.url}')`, { packages: ["shouter"] });
    expectRun(
      await first.run({ ...reach, tenant: "a" }),
      failsWith("runtime_error", { message: containing("EGRESS_ALLOWLIST") }),
    );
  });

  test("an install reaches another host only if the operator has listed it", async () => {
    const index = `${home.url}/go?to=${registry.url}/simple/absent/&`;
    const attempt = async (SANDBOX_REGISTRY_HOSTS: string): Promise<boolean> => {
      const settings = {
        SANDBOX_PIP_INDEX_URL: index,
        SANDBOX_REGISTRY_HOSTS,
        SANDBOX_CACHE_DIR: join(folder, "hosts"),
      };
      const finished = await testHarness({ ...LOCAL, ...settings }).run(python("", { packages: ["absent"] }));
      expectRun(finished, failsWith("package_install_failed"));
      return registry.seen.includes("/simple/absent/");
    };
    expect([await attempt(""), await attempt(registry.host)]).toEqual([false, true]);
    await expect(attempt("not a host")).rejects.toThrow("Bad setting SANDBOX_REGISTRY_HOSTS");
  });

  test("a run that is stopped does not wait for its install, nor does closing", async () => {
    const harness = testHarness({ ...LOCAL, ...registry.settings, SANDBOX_CACHE_DIR: join(folder, "stalled") });
    const stop = new Stop();
    const finished = harness.run(python("", { packages: ["stalls"] }), { stop });
    await expect.poll(() => registry.seen, { timeout: 20_000 }).toContain("/simple/stalls/");
    stop.request({ code: "cancelled", message: "Cancelled." });
    expect((await finished).status).toBe("cancelled");
    await harness.executor.close();
    expect(await readdir(join(folder, "stalled/work"))).toEqual([]);
  });

  // It needs the network, so it is run on purpose.
  test.runIf(process.env.FNQ_TEST_NPM_REGISTRY)("a package comes from the registry that npm is set to", async () => {
    const { result } = testHarness({ ...LOCAL, SANDBOX_CACHE_DIR: join(folder, "real") });
    expect(await result({ code: "return require('is-number')('5')", packages: ["is-number@7.0.0"] })).toBe(true);
  });
});
