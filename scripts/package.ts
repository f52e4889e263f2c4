// Bundles the workspaces into dist/lib, for the npm package. The root's `dependencies` stay outside the bundle.
import { cpSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { build, type BuildOptions, type Plugin } from "rolldown";
import { dts } from "rolldown-plugin-dts";
import manifest from "../package.json" with { type: "json" };
import { thirdPartyLicences } from "./licences.ts";

const root = join(import.meta.dirname, "..");
const lib = join(root, "dist/lib");
const dependencies = Object.keys(manifest.dependencies);

const SOURCE_ENTRY = /new URL\("(\.[^"]+\.ts)", import\.meta\.url\)/g;

/** A source file that code names by its URL is the entry of a process or a thread, so it becomes a file of its own. */
const entriesByUrl: Plugin = {
  name: "entries-by-url",
  transform: {
    filter: { code: '.ts", import.meta.url)' },
    handler(code, importer) {
      return code.replace(SOURCE_ENTRY, (_, path: string) => {
        const id = resolve(dirname(importer), path);
        const fileName = `${relative(root, id).split("/")[1]}-${basename(id, ".ts")}.cjs`;
        this.emitFile({ type: "chunk", id, fileName });
        return `new URL("./${fileName}", import.meta.url)`;
      });
    },
  },
};

const common = {
  cwd: root,
  platform: "node",
  external: (id) => dependencies.some((name) => id === name || id.startsWith(`${name}/`)),
} satisfies BuildOptions;

rmSync(lib, { recursive: true, force: true });
await build({
  ...common,
  input: { fnq: "apps/cli/src/bin.ts" },
  plugins: [entriesByUrl],
  // Node starts CommonJS sooner than modules, and `fnq run` starts it twice.
  output: { dir: lib, format: "cjs", strict: true, entryFileNames: "[name].cjs", chunkFileNames: "[name].cjs" },
});
await build({
  ...common,
  platform: "neutral",
  input: { client: "packages/client/src/index.ts" },
  plugins: [dts({ cwd: root, generator: "oxc" })],
  output: { dir: lib, format: "esm" },
});
cpSync(join(root, "packages/queue/src/lua"), join(lib, "lua"), { recursive: true });
writeFileSync(join(root, "dist/THIRD-PARTY-LICENSES.txt"), thirdPartyLicences(root, dependencies));
