import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Stop } from "@fnq/engine";
import { describe, expect, test, vi } from "vitest";
import { containing, expectRun, failsWith, inIsolate, useFolder, useHarness, useServer } from "./harness.ts";
import { TOKEN, useRegistry } from "./registry.ts";

// A package of the worker's, which no run may see.
const outside = join(useFolder(), "private");
mkdirSync(outside);
writeFileSync(join(outside, "package.json"), '{ "name": "private", "version": "1.0.0" }');
writeFileSync(join(outside, "index.js"), "module.exports = 'outside';");
const file = join(outside, "index.js");
const climb = `${"../".repeat(20)}${file.slice(1)}`;
const WAYS_OUT = [
  file,
  climb,
  `file://${file}`,
  "./link.js",
  "./linked/index.js",
  "#out",
  "mapped",
  "aliased",
  "leaky/out",
  "../.package-lock.json",
  "../../home/.npmrc",
];

const elsewhere = await useServer();
const slow = Promise.withResolvers<void>();
const small = { "index.js": "module.exports = 'small';" };
const dependingOn = (spec: string) => ({ manifest: { dependencies: { inner: spec } }, files: small });
const registry = await useRegistry({
  leaky: {
    manifest: {
      browser: { mapped: climb },
      imports: { "#out": `./${climb}` },
      exports: { ".": "./index.js", "./out": `./${climb}` },
    },
    files: {
      "index.js": `module.exports = [${WAYS_OUT.map((way) => `() => require(${JSON.stringify(way)})`).join()}];
        //# sourceMappingURL=${file}`,
      "link.js": { link: file },
      linked: { link: outside },
      "tsconfig.json": JSON.stringify({ extends: file, compilerOptions: { paths: { aliased: [file] } } }),
      ".npmrc": `registry=${elsewhere.url}`,
    },
  },
  "by-file": dependingOn(`file:${outside}`),
  "by-url": dependingOn(`${elsewhere.url}/inner.tgz`),
  "by-git": dependingOn(`git+${elsewhere.url}/inner.git`),
  large: { files: { ...small, "data.js": `module.exports = "${"x".repeat(1.5 * 2 ** 20)}"` } },
  huge: { files: { ...small, zeros: "\0".repeat(8 * 2 ** 20) } },
  dense: { files: { "index.js": `module.exports = [${"[0],".repeat(2_000_000)}]` } },
  slow: { files: small, held: slow.promise },
  stalled: { files: small, held: new Promise(() => {}) },
  small: { files: small },
});
const cacheFolder = useFolder();
const cache = { ...registry.settings, SANDBOX_CACHE_DIR: cacheFolder };
const harness = useHarness({ ...cache, SANDBOX_PACKAGES_MB: "4", BUNDLE_SIZE_MB: "1" });
const requiring = (name: string, tenant?: string) => ({ ...inIsolate(`return require("${name}")`, name), tenant });

describe("a set cannot reach beyond itself", () => {
  test("by any path, link or map", async () => {
    const code = "return require('leaky').map((load) => { try { return load() } catch (error) { return error.code } })";
    expect(await harness.result(inIsolate(code, "leaky"))).toEqual(WAYS_OUT.map(() => "MODULE_NOT_FOUND"));
  });

  test.each(["by-file", "by-url", "by-git"])("by a dependency, as %s", async (name) => {
    const run = await harness.run(requiring(name));
    expectRun(run, failsWith("package_install_failed"));
    expect(run.error?.message).not.toContain(TOKEN);
    expect(elsewhere.seen).toEqual([]);
  });
});

describe("limits", () => {
  const impatient = useHarness({ ...cache, SANDBOX_INSTALL_TIMEOUT_MS: "300" });
  const cramped = useHarness({ ...cache, BUNDLE_MEMORY_MB: "256" });

  test("on what is installed", async () => {
    expectRun(
      await harness.run(requiring("huge")),
      failsWith("package_install_failed", { message: containing("SANDBOX_PACKAGES_MB") }),
    );
    expect(readdirSync(join(cacheFolder, "work"))).toEqual([]);
  });

  test("on what is bundled", async () => {
    const run = await harness.run(inIsolate("require('large/data')", "large"));
    expectRun(run, failsWith("import_not_allowed", { message: containing("BUNDLE_SIZE_MB") }));
  });

  test("on time", async () => {
    const run = await impatient.run(requiring("stalled"));
    expectRun(run, failsWith("package_install_failed", { message: containing("SANDBOX_INSTALL_TIMEOUT_MS") }));
  });

  test("on memory", async () => {
    const run = await cramped.run(requiring("dense", "dense"));
    expectRun(run, failsWith("package_install_failed", { message: containing(/Bundling.*BUNDLE_MEMORY_MB/) }));
    expect(cramped.executor.memory.heldBy("dense")).toBe(0);
  });
});

test("a slow install holds up only its own tenant, and outlasts the runs that gave up on it", async () => {
  const waiting = vi.fn();
  const expired = harness.execute(requiring("slow", "heavy"), { waiting }, Date.now() + 200);
  const stop = new Stop();
  const others = Array.from({ length: 8 }, (_, n) =>
    harness.run(inIsolate("require('stalled')", `stalled@1.0.${n}`), { stop }),
  );
  const behind = harness.execute(requiring("stalled", "heavy"), {}, Date.now() + 200);
  expect([await expired, await behind]).toEqual([{ declined: "ttl" }, { declined: "ttl" }]);
  expect(waiting.mock.calls).toEqual([[true], [false]]);

  expect(await harness.result(requiring("small", "quiet"))).toBe("small");
  await expect.poll(() => registry.seen, { timeout: 20_000 }).toContain("/slow");
  expect(harness.executor.memory.heldBy("heavy")).toBeGreaterThan(0);
  stop.request({ code: "cancelled", message: "" });
  for (const run of await Promise.all(others)) expect(run.error?.code).toBe("cancelled");

  slow.resolve();
  await expect.poll(() => registry.seen, { timeout: 20_000 }).toContain("/slow.tgz");
  expect(await harness.result(requiring("slow", "heavy"))).toBe("small");
  expect(registry.seen.filter((path) => path === "/slow.tgz")).toHaveLength(1);
});
