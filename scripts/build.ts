// Bundles the code that does not run from source.
import { cp } from "node:fs/promises";
import { join } from "node:path";
import { build } from "rolldown";

const root = join(import.meta.dirname, "..");

await import("./build-isolate-guest.ts");

// From source, each runner would spend 40 MB and half of its start on stripping types.
await build({
  cwd: root,
  input: "packages/isolate/src/runner/main.ts",
  platform: "node",
  external: "isolated-vm",
  output: { file: "dist/runner/main.cjs", format: "cjs", strict: true },
});

// Everything that runs inside a sandbox is one folder, which a session is given whole.
const programs = join(root, "dist/sandbox");
await cp(join(root, "packages/sandbox/src/programs"), programs, {
  recursive: true,
  filter: (path) => !path.endsWith("__pycache__"),
});
await build({
  cwd: root,
  input: "packages/sandbox/src/node-guest/main.ts",
  platform: "node",
  // The Node of E2B's base template.
  transform: { target: "node20" },
  output: { file: join(programs, "guest.mjs"), format: "esm", comments: false },
});

await import("../apps/playground/build.ts");
