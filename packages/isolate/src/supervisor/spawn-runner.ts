// This loads no library, so that a command can start a runner before it loads anything else.
import { type ChildProcess, spawn } from "node:child_process";
import { distFile } from "@fnq/assets";
import { SLOW_CALL_THREADS, UNCONFINED } from "../launch.ts";

const NODE_FLAGS = [
  // isolated-vm needs this.
  "--no-node-snapshot",
  // Contexts die young and cores are few, so helper threads cost more than they save. Incremental
  // marking must stay on: without it a heap reaches four times its limit before the addon looks.
  "--single-threaded-gc",
  // The addon asks for another collection after each one that leaves a heap 80% full. As tasks, those would go on for
  // ever once the code had stopped, and the runner would wait for the isolate's lock. So only allocation drives them.
  "--no-incremental-marking-task",
  // Enough to see past the guest's own frames to the author's.
  "--stack-trace-limit=30",
  // With the addon's 2 MB, parsing a large input spends a sixth of its time copying what it has just made.
  "--max-semi-space-size=8",
  // With these, used contexts are freed between runs and not copied during them: see runner/collector.ts.
  "--min-semi-space-size=2",
  "--no-minor-gc-task",
];
/** Nothing of the worker's environment. */
const ENVIRONMENT = {
  TZ: "UTC",
  UV_THREADPOOL_SIZE: String(SLOW_CALL_THREADS),
  // Left to itself, glibc comes to keep freed blocks of up to 32 MB, and ending a run would not shrink the process.
  MALLOC_MMAP_THRESHOLD_: String(4 * 2 ** 20),
  MALLOC_TRIM_THRESHOLD_: String(8 * 2 ** 20),
};

/** Confinement is built on seccomp, which only Linux has. */
export const CAN_CONFINE = process.platform === "linux";

/**
 * Starts a runner process, which then waits to be sent its config. It is not detached: Linux may share
 * the CPU equally between process sessions, and its lower priority would then count for nothing.
 */
export function spawnRunner(confined = CAN_CONFINE, nodeFlags: string[] = []): ChildProcess {
  const script = [distFile("runner/main.cjs"), ...(confined ? [] : [UNCONFINED])];
  return spawn(process.execPath, [...NODE_FLAGS, ...nodeFlags, ...script], {
    env: ENVIRONMENT,
    cwd: "/",
    stdio: ["ignore", "ignore", "pipe", "pipe"],
  });
}
