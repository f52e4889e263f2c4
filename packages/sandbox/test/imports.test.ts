// Imports work as under a bundler, on this Node and on the one that E2B's template has.
import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, test } from "vitest";
import { containing, expectRun, failsWith, gives, LOCAL, useFolder, useHarness } from "./harness.ts";
import { useRegistry } from "./registry.ts";

const root = join(import.meta.dirname, "../../..");
const isLinux = process.platform === "linux";
if (isLinux) await promisify(execFile)(join(root, "scripts/with-conda"), ["node20", "nodejs=20.9", "true"]);

const [registry, SANDBOX_CACHE_DIR] = [await useRegistry(), await useFolder()];
const packages = ["toolbox", "only-module", "only-require"];
const thisNode = process.execPath;

describe.runIf(isLinux).each([
  [process.version, thisNode],
  ["v20.9.0", join(root, ".tools/node20/bin/node")],
])("on Node %s", (version, node) => {
  const { run } = useHarness({ ...LOCAL, ...registry.settings, SANDBOX_CACHE_DIR });
  // The local sandbox uses the worker's own Node.
  beforeAll(() => void (process.execPath = node));
  afterAll(() => void (process.execPath = thisNode));

  test.each([
    ["import 'os'; return process.version", gives(version)],
    ["import all, { chunk } from 'toolbox'; return [all(), chunk]", gives(["called", "chunk"])],
    ["import * as all from 'toolbox'; return Object.keys(all).sort()", gives(["chunk", "default"])],
    ["return (await import('toolbox')).chunk", gives("chunk")],
    [
      "import utc from 'toolbox/plugin/utc'; import { en } from 'toolbox/locale'; return [utc, en]",
      gives(["utc", "en"]),
    ],
    ["import compiled from 'toolbox/compiled'; return compiled", gives("compiled")],
    ["import all, { chunk } from 'toolbox/wrapper.mjs'; return [all(), chunk]", gives(["called", "wrapped"])],
    ["import units, { km } from 'toolbox/units.json'; return [units, km]", gives([{ km: 1000 }, 1000])],
    [
      "import esm from 'only-module'; import { name } from 'only-require'; return [esm, name]",
      gives(["esm", "required"]),
    ],
    ["require('fs').writeFileSync('a.js', 'exports.a = 1'); return (await import('./a')).a", gives(1)],
    ["\nimport { chunks } from 'toolbox'", failsWith("runtime_error", { line: 2, message: containing('"chunks"') })],
    ["import 'toolbox/absent'", failsWith("runtime_error", { message: "Cannot find module 'toolbox/absent'." })],
    ["require('only-module')", failsWith("runtime_error", { message: containing("Use import") })],
    [
      "import 'os'; console.log(new Response('', { status: 201 })); return [crypto.createHash('md5').digest().length, crypto.randomUUID().length, new Headers({ a: '1' }), new URLSearchParams('b=2')]",
      gives([16, 36, { a: "1" }, "b=2"], { stdout: containing('Response {"status":201,') }),
    ],
    [
      "import 'os'; return new Response('')",
      failsWith("result_not_serializable", { message: containing("a Response") }),
    ],
  ])("%s", async (code, expected) => {
    expectRun(await run({ code, packages }), expected);
  });
});
