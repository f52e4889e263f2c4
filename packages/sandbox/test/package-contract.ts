// How every provider must install packages. The registry is on loopback, which E2B's cloud cannot reach.
import { expect, test, vi } from "vitest";
import {
  containing,
  type Environment,
  expectRun,
  failsWith,
  fromQueue,
  python,
  testHarness,
  useHarness,
} from "./harness.ts";
import { PASSWORD, TOKEN, type useRegistry } from "./registry.ts";

export function describePackages(environment: Environment, registry: Awaited<ReturnType<typeof useRegistry>>): void {
  const settings = { ...environment, ...registry.settings };
  const harness = useHarness(settings);
  const { run, result } = harness;
  const downloads = (name: string): number => registry.seen.filter((path) => path.includes(`/${name}-1.0`)).length;

  test("first runs share one install, whose time is not theirs, and other runs do not see it", async () => {
    const request = python("import greeter\nreturn greeter.greet('x')", {
      packages: ["greeter==1.0"],
      timeoutMs: 1000,
    });
    expect(await Promise.all([result(request), result(request), result(request)])).toEqual(["HI X", "HI X", "HI X"]);
    expect([downloads("greeter"), downloads("shouter")]).toEqual([1, 1]);
    expectRun(await run(python("import greeter")), failsWith("runtime_error", { name: "ModuleNotFoundError" }));
  });

  test("npm packages are imported and required, and their scripts are not run", async () => {
    const packages = ["doubler@1", "only-module"];
    const code =
      "import name from 'only-module';\nconst { double, scripted = false } = require('doubler');\nreturn [name, double(2), scripted]";
    expect(await result({ code, packages })).toEqual(["esm", 4, false]);
    const thrown = await run({ code: "import { fail } from 'doubler';\nfail()", packages });
    expectRun(
      thrown,
      failsWith("runtime_error", { line: 2, stack: "RangeError: from the package\n    at function.js:2:1" }),
    );
  });

  test("a package that needed its install script says so, and another error of such a package does not", async () => {
    const packages = ["needs-script", "doubler@1"];
    const message = containing("'needs-script' has an install script");
    for (const code of ["require('needs-script')", "import 'needs-script'", "require('needs-script/lazy.js').run()"]) {
      expectRun(await run({ code, packages }), failsWith("runtime_error", { message }));
    }
    expect((await run({ code: "require('doubler').fail()", packages })).error?.message).toBe("from the package");
  });

  test("a run whose TTL ends during its install is declined, and the install goes on for the next", async () => {
    const request = python("print('started')\nreturn 1", { packages: ["heavy==1.0"] });
    const [beforeCallOut, before] = [vi.fn(), downloads("heavy")];
    expect(await fromQueue(harness, request, 100, { beforeCallOut })).toEqual({ declined: "ttl" });
    await expect.poll(() => downloads("heavy"), { timeout: 30_000 }).toBe(before + 1);
    expect(await fromQueue(harness, request)).toMatchObject({ result: "1" });
    expect([beforeCallOut.mock.calls.length, downloads("heavy")]).toEqual([0, before + 1]);
  });

  test("a run can neither change its packages nor find the registry's credentials", async () => {
    const fromPython = `import glob, greeter, os
folder = os.path.dirname(greeter.__file__)
files = [path for path in glob.glob(folder + '/**', recursive=True) if os.path.isfile(path)]
return [os.access(folder, os.W_OK), str(os.environ) + ''.join(open(path, errors='ignore').read() for path in files)]`;
    const fromNode = `const fs = require('fs'), folder = require('path').join(process.argv[1], '../../node_modules');
const files = fs.readdirSync(folder, { recursive: true }).map((name) => folder + '/' + name).filter((path) => fs.statSync(path).isFile());
return [await fs.promises.mkdir(folder + '/new').then(() => true, () => false), JSON.stringify(process.env) + files.map((path) => fs.readFileSync(path))]`;
    const seen = [
      await result(python(fromPython, { packages: ["greeter==1.0"] })),
      await result({ code: fromNode, packages: ["only-module", "doubler@1"] }),
    ];
    expect(seen).toEqual([
      [false, containing("def shout")],
      [false, containing("exports.double")],
    ]);
    expect(JSON.stringify(seen)).not.toMatch(new RegExp(`${PASSWORD}|${TOKEN}`));
  });

  test("a listed package is imported once, before the fork, unless its set has one that is not listed", async () => {
    const loads = async (packages: string[]): Promise<number> => {
      const request = python("import heavy\nreturn heavy.loaded_by", { packages });
      return new Set([await result(request), await result(request)]).size;
    };
    expect(await Promise.all([loads(["Heavy>=1"]), loads(["heavy", "shouter"])])).toEqual([1, 2]);
  });

  test.each([
    ["pip", python("", { packages: ["absent"] }), /Installing absent failed[^]*No matching distribution/],
    ["npm", { code: "require('os')", packages: ["absent"] }, /Installing absent failed[^]*404/],
    ["a package that must be built", python("", { packages: ["source-only"] }), /No matching distribution/],
  ])("a failed install gives the installer's last lines: %s", async (_, request, message) => {
    const finished = await run(request);
    expectRun(finished, failsWith("package_install_failed", { message: containing(message) }));
    expect(JSON.stringify(finished)).not.toContain(PASSWORD);
    expect(downloads("source-only")).toBe(0);
  });

  test("an install that stalls is ended", async () => {
    const { run } = testHarness({ ...settings, SANDBOX_INSTALL_TIMEOUT_MS: "700" });
    const message = containing("SANDBOX_INSTALL_TIMEOUT_MS");
    expectRun(await run(python("", { packages: ["stalls"] })), failsWith("package_install_failed", { message }));
  });
}
