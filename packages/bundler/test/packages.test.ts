import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import type { Case } from "../../executor/test/harness.ts";
import { containing, expectRun, failsWith, gives, inIsolate, useFolder, useHarness, useServer } from "./harness.ts";
import { useRegistry } from "./registry.ts";

const api = await useServer({
  "/packed": (response) => response.writeHead(201, { "content-encoding": "gzip" }).end(gzipSync("unpacked")),
});
const registry = await useRegistry({
  toolbox: {
    manifest: { dependencies: { helper: "1" }, scripts: { postinstall: "echo 'exports.scripted = 1' >> index.js" } },
    files: {
      "index.js": `let count = 0; exports["ne" + "xt"] = () => ++count; exports.helper = require("helper");
        exports.fail = function down(depth) { if (depth === 0) throw new RangeError("deep"); down(depth - 1) };
        exports.later = () => new Promise((_, reject) => setTimeout(() => reject(new Error("late"))));
        exports.locale = (name) => require("./locale/" + name); exports.variables = process.env;
        try { require("optional") } catch (error) { exports.optional = error.code }`,
      "plugin/utc.js": "module.exports = 'utc';",
      "units.json": '\uFEFF{ "km": 1000 }',
      "modern.mjs":
        "import { EOL } from 'node:os'; export class Failure { static self = Failure }; export default EOL;",
      "files.mjs": `import fs, { readFileSync } from "node:fs"; import { Agent } from "http"; import { promisify } from "util";
        class Pool extends Agent {}; promisify(fs.readFile); export const pure = 1, read = () => readFileSync("x");`,
      "native.js": "try { require('./addon.node') } catch { throw new Error('Reinstall me.') }",
      "request.js": `module.exports = (url, options = {}, body) => new Promise((resolve, reject) =>
        require("http").request(url, options, async (response) => resolve([response.statusCode, (await response.toArray()).join("")])).on("error", reject).end(body));`,
      "addon.node": "",
      "waits.mjs": "await 1; export {};",
    },
  },
  helper: { files: { "index.js": "module.exports = 'helped';" } },
  client: {
    manifest: { exports: { node: "./index.js", browser: "./browser.js" } },
    files: { "index.js": "require('net').connect();", "browser.js": "module.exports = typeof fetch;" },
  },
});
const cache = { ...registry.settings, SANDBOX_CACHE_DIR: useFolder() };
const harness = useHarness({ ...cache, EGRESS_ALLOWLIST: api.host });

/** Every case has these imports, so that all share one bundle. */
const IMPORTS = `() => [require("toolbox"), import("toolbox"), require("toolbox/plugin/utc"), import("toolbox/units.json"),
  import("toolbox/modern.mjs"), import("toolbox/files.mjs"), require("toolbox/native"), require("toolbox/nope"), require("toolbox/request"), require("client")]`;
const using = (code: string) => inIsolate(`${code};\n${IMPORTS}`, "toolbox", "client@1");

const CASES: Case[] = [
  [
    "no install script has run",
    using("import { scripted } from 'toolbox'"),
    failsWith("runtime_error", { message: containing('no export named "scripted"') }),
  ],
  [
    "import and require share an instance",
    using(
      "import box, { next } from 'toolbox'; return [next(), box.next(), require('toolbox').next(), box.helper, require('toolbox/plugin/utc')]",
    ),
    gives([1, 2, 3, "helped", "utc"], { engine: "isolate" }),
  ],
  [
    "ES modules and JSON",
    using(
      "import eol, { Failure } from 'toolbox/modern.mjs'; import units from 'toolbox/units.json'; return [eol, Failure.name, units]",
    ),
    gives(["\n", "Failure", { km: 1000 }]),
  ],
  [
    "TypeScript",
    { ...using("import { next } from 'toolbox'; return next() as number"), language: "typescript" },
    gives(1),
  ],
  [
    "a package sees a process with no variables, and the author none",
    { ...using("return [require('toolbox').variables, typeof process]"), env: { KEY: "secret" } },
    gives([{}, "undefined"]),
  ],
  ["an optional dependency may be missing", using("return require('toolbox').optional"), gives("MODULE_NOT_FOUND")],
  ["of its exports, a package gives those for browsers", using("return require('client')"), gives("function")],
  [
    "a package's http.request is a fetch",
    using(`const request = require("toolbox/request"), [, echo] = await request("${api.url}/echo?a", { method: "put", auth: "a:b" }, "sent");
      const { method, url, body, headers } = JSON.parse(echo); return [method, url, body, headers.authorization, await request("${api.url}/packed")]`),
    gives(["PUT", "/echo?a", "sent", "Basic YTpi", [201, "unpacked"]]),
  ],
  [
    "it has the run's allowlist, without the registry",
    using(`await require("toolbox/request")("${registry.url}/helper")`),
    failsWith("runtime_error", { message: containing("EGRESS_ALLOWLIST") }),
  ],
  [
    "it refuses an option that needs a socket",
    using(`await require("toolbox/request")("${api.url}", { cert: "x" })`),
    failsWith("import_not_allowed", { message: containing('"cert"') }),
  ],
  ["a package may mention files and sockets", using("import { pure } from 'toolbox/files.mjs'; return pure"), gives(1)],
  [
    "one that uses them is refused",
    using("import { read } from 'toolbox/files.mjs';\nread()"),
    failsWith("import_not_allowed", { line: 2, message: containing(/"toolbox" needs the module "fs".*sandbox/) }),
  ],
  [
    "an addon is named, though the package hides it",
    using("\nrequire('toolbox/native')"),
    failsWith("import_not_allowed", { line: 2, message: containing(/"toolbox" needs a native addon/) }),
  ],
  [
    "a path that a package computes",
    using("require('toolbox').locale('de')"),
    failsWith("import_not_allowed", { message: containing("./locale/de") }),
  ],
  [
    "an error deep in a package is on the author's line",
    using("\n\nrequire('toolbox').fail(80)"),
    failsWith("runtime_error", { name: "RangeError", line: 3 }),
  ],
  [
    "so is one from a package's own callback",
    using(
      "const { later } = require('toolbox'); let n = 0\nawait n++\n[].pop(); await later().catch(() => {})\nconst inner = async () => await later()\nawait inner()",
    ),
    failsWith("runtime_error", { message: "late", line: 4 }),
  ],
  [
    "also when its promise is returned",
    using("\nreturn require('toolbox').later()"),
    failsWith("runtime_error", { line: 2 }),
  ],
  [
    "a file that the package lacks",
    using("\nrequire('toolbox/nope')"),
    failsWith("runtime_error", { line: 2, message: containing("toolbox/nope") }),
  ],
];

describe("with packages", () => {
  test.each(CASES)("%s", async (_, request, expected) => expectRun(await harness.run(request), expected));

  test("each run has its own instance, of a set that was installed once", async () => {
    const request = using("const box = require('toolbox'), seen = box.mine; box.mine = 1; return [box.next(), seen]");
    for (let n = 0; n < 10; n++) expect(await harness.result(request)).toEqual([1, null]);
    expect(registry.seen.filter((path) => path === "/toolbox.tgz")).toHaveLength(1);
  });

  test("a computed name finds a package's main file, and nothing else", async () => {
    const code = "const names = ['toolbox', 'fs']; console.log(require(names[0]).helper);\nrequire(names[1])";
    const run = await harness.run(inIsolate(code, "client@1", "toolbox"));
    expectRun(run, failsWith("import_not_allowed", { line: 2 }, { stdout: "helped\n" }));
  });

  test("what cannot be bundled names its package", async () => {
    const run = await harness.run(inIsolate("import 'toolbox/waits.mjs'", "client@1", "toolbox"));
    expectRun(run, failsWith("import_not_allowed", { message: containing(/"toolbox".*top-level await.*sandbox/) }));
  });

  test("a failed install says why", async () => {
    const run = await harness.run(inIsolate("require('absent')", "absent"));
    expectRun(run, failsWith("package_install_failed", { message: containing(/Installing absent failed[^]*404/) }));
  });
});

describe("the choice of engine", () => {
  const byDefault = useHarness({ ...cache, IMPORTS_ENGINE: "isolate" });
  const code = "return require('path').basename('/a/b')";

  test("IMPORTS_ENGINE is the default, and the request overrides it", async () => {
    expectRun(await byDefault.run({ code }), gives("b", { engine: "isolate" }));
    expectRun(await byDefault.run({ code: "return 1", engine: "sandbox" }), failsWith("sandbox_disabled"));
  });

  test("another worker finds a bundle on disk", async () => {
    await harness.run(using(""));
    const requests = registry.seen.length;
    expect(await byDefault.result(using("return require('toolbox').next()"))).toBe(1);
    expect(registry.seen).toHaveLength(requests);
  });

  test("sandbox_disabled offers the isolate only where it would do", async () => {
    const offers = async (request: object) =>
      (await harness.run({ code, ...request })).error?.message.includes('"engine": "isolate"');
    const requests = [{}, { code: "require('a')", packages: ["a"] }, { code: "require('fs')" }, { language: "python" }];
    expect(await Promise.all(requests.map(offers))).toEqual([true, true, false, false]);
  });

  test.each([
    ["fs", /"fs".*sandbox/],
    ["node:sqlite", /sandbox/],
    ["unlisted/file", /Add "unlisted" to `packages`/],
    ["/etc/hosts", /not within a package/],
    ["./toolbox", /not within a package/],
    ["toolbox/../helper", /not within a package/],
    ["toolbox:x", /not within a package/],
  ])("%s is refused before anything is installed", async (specifier, message) => {
    const run = await harness.run(inIsolate(`\nimport "${specifier}"`, "toolbox@2"));
    expectRun(run, failsWith("import_not_allowed", { line: 2, message: containing(message) }));
  });

  test("the tool profile takes no packages", async () => {
    expectRun(await harness.run({ ...using(""), profile: "tool" }), failsWith("import_not_allowed"));
  });
});
