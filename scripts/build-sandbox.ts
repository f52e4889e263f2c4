import { cp } from "node:fs/promises";
import { join } from "node:path";
import { build } from "rolldown";

const root = join(import.meta.dirname, "..");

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
