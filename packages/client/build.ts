// Builds the client into its own dist/. It can be installed alone, and Node does not run TypeScript from node_modules.
import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "rolldown";
import { dts } from "rolldown-plugin-dts";
import manifest from "./package.json" with { type: "json" };

const root = join(import.meta.dirname, "../..");
const dist = join(import.meta.dirname, "dist");

await build({
  cwd: import.meta.dirname,
  input: ["src/index.ts", "src/exact-json.ts"],
  platform: "neutral",
  external: Object.keys(manifest.dependencies),
  plugins: [dts({ cwd: root, generator: "oxc" })],
  output: { dir: dist, format: "esm", cleanDir: true },
});
copyFileSync(join(root, "LICENSE"), join(dist, "LICENSE"));
