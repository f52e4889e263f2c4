import { join } from "node:path";
import { build } from "rolldown";

const root = join(import.meta.dirname, "..");

// From source, each runner would spend 40 MB and half of its start on stripping types.
await build({
  cwd: root,
  input: "packages/isolate/src/runner/main.ts",
  platform: "node",
  external: ["isolated-vm", "koffi"],
  output: { file: "dist/runner/main.cjs", format: "cjs", strict: true },
});
