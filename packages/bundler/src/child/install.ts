// The entry point of the installing process. It is npm, with a watch on what npm has written so far, as a small
// archive can unpack to fill a disk. Its arguments are npm's main file and then npm's own.
import { lstatSync, readdirSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { report, reportToWorker } from "./reports.ts";

const LEAST_PAUSE_MS = 100;
const BLOCK_BYTES = 4096;

function sizeOf(path: string): number {
  try {
    const stats = lstatSync(path);
    const own = Math.max(stats.size, BLOCK_BYTES);
    return stats.isDirectory() ? readdirSync(path).reduce((sum, name) => sum + sizeOf(join(path, name)), own) : own;
  } catch {
    // npm has moved it meanwhile.
    return 0;
  }
}

/** Measuring holds npm up, so it takes at most a fifth of the time. */
function watchSize(): void {
  const startedAt = performance.now();
  report({ type: "written", bytes: sizeOf(process.cwd()) });
  setTimeout(watchSize, Math.max(LEAST_PAUSE_MS, 4 * (performance.now() - startedAt))).unref();
}

reportToWorker();
watchSize();
process.on("exit", () => report({ type: "written", bytes: sizeOf("node_modules") }));

const [npm = ""] = process.argv.splice(2, 1);
process.argv[1] = npm;
createRequire(npm)(npm);
