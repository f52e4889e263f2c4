// npm runs this to make the package: for `npm pack`, and for an install from a git URL.
// It is plain JavaScript because npm also runs it after `npm install` in a checkout, under any Node.
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));
const { npm_command: command, npm_config_local_prefix: project = "", npm_config_global: isGlobal } = process.env;

// A checkout runs from source, and `npm start` builds what that needs.
const setsUpCheckout = ["install", "ci"].includes(command) && resolve(project) === resolve(root) && !isGlobal;

function fail(message) {
  console.error(`fnq: ${message}`);
  process.exit(1);
}

if (!setsUpCheckout) {
  if (!process.features.typescript)
    fail(`building the package needs Node 24.5 or later, and this is ${process.version}.`);
  // For a global install from a git URL, npm leaves out the tools that the build needs.
  if (!existsSync(resolve(root, "node_modules/rolldown"))) {
    fail("building the package needs its tools. In a clone, run npm install and npm pack, and install the tarball.");
  }
  await import("./build.ts");
  await import("./package.ts");
}
