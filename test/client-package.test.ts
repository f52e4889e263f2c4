import { execFile } from "node:child_process";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, expect, test } from "vitest";
import { ROOT, startFnq } from "./harness/fnq.ts";
import { Cleanup } from "./harness/processes.ts";

const INSTALL_TIMEOUT_MS = 120_000;
const cleanup = new Cleanup();
afterAll(() => cleanup.close());

test("the client installs alone, with its types and none of the server", { timeout: INSTALL_TIMEOUT_MS }, async () => {
  const project = cleanup.tempDir();
  // Without what `npm test` says about this checkout.
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("npm_")));
  const shell = async (cwd: string, command: string, ...args: string[]): Promise<string> =>
    (await promisify(execFile)(command, args, { cwd, env })).stdout.trim();

  const tarball = await shell(
    ROOT,
    "npm",
    "pack",
    "--silent",
    "--workspace=packages/client",
    `--pack-destination=${project}`,
  );
  writeFileSync(join(project, "package.json"), '{"type": "module"}');
  await shell(project, "npm", "install", "--prefer-offline", "--no-audit", "--no-fund", `./${tarball}`);
  const installed = readdirSync(join(project, "node_modules")).filter((name) => !name.startsWith("."));
  expect(installed).toEqual(["@fnq", "eventsource-parser"]);

  const { url } = await startFnq(cleanup, "dev");
  const program = `
    import { Fnq, type Run } from "@fnq/client";
    import { parseExactly } from "@fnq/client/exact-json";
    const fnq = new Fnq({ url: "${url}", parseJson: parseExactly });
    const run: Run<number> = await fnq.run<number>({ code: "return 4" });
    // @ts-expect-error
    export const wrong = () => run.status === "lost";
    console.log(run.result);`;
  writeFileSync(join(project, "use.ts"), program);
  await shell(project, join(ROOT, "node_modules/.bin/tsc"), "--noEmit", "--strict", "--module", "nodenext", "use.ts");
  expect(await shell(project, process.execPath, "use.ts")).toBe("4");
});
