import { join } from "node:path";
import { build } from "rolldown";

// Each of these processes may read one file of fnq's, so each is bundled whole.
for (const name of ["install", "bundle"]) {
  await build({
    cwd: join(import.meta.dirname, ".."),
    input: `packages/bundler/src/child/${name}.ts`,
    platform: "node",
    output: { file: `dist/bundler/${name}.cjs`, format: "cjs", strict: true },
  });
}
