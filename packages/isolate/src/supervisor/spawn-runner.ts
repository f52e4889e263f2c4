// This loads no library, so that a command can start a runner before it loads anything else.
import { type ChildProcess, fork } from "node:child_process";
import { distFile } from "@fnq/assets";

const NODE_FLAGS = [
  // isolated-vm needs this.
  "--no-node-snapshot",
  // Contexts die young and cores are few, so helper threads cost more than they save. Incremental
  // marking must stay on: without it a heap reaches four times its limit before the addon looks.
  "--single-threaded-gc",
  // Enough to see past the guest's own frames to the author's.
  "--stack-trace-limit=30",
  // With the addon's 2 MB, parsing a large input spends a sixth of its time copying what it has just made.
  "--max-semi-space-size=8",
];
/** Nothing of the worker's environment. */
const ENVIRONMENT = { TZ: "UTC", UV_THREADPOOL_SIZE: "16" };

/**
 * Starts a runner process, which then waits to be sent its config. It is not detached: Linux may share
 * the CPU equally between process sessions, and its lower priority would then count for nothing.
 */
export function spawnRunner(): ChildProcess {
  return fork(distFile("runner/main.cjs"), [], {
    execArgv: NODE_FLAGS,
    env: ENVIRONMENT,
    cwd: "/",
    serialization: "advanced",
    stdio: ["ignore", "ignore", "pipe", "ipc"],
  });
}
