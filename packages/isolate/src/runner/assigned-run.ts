import type { CompiledRun } from "@fnq/engine";
import type { Reply } from "@fnq/guest/channel";
import type { RunError } from "@fnq/protocol";
import type { FromRunner, RunnerConfig } from "../messages.ts";
import type { IsolatePool } from "./isolate-pool.ts";

/** A thread that has not returned this long after it was told to is wedged. */
const WEDGED_AFTER_MS = 1000;

/** A run as its runner sees it. */
export interface AssignedRun {
  readonly id: number;
  readonly compiled: CompiledRun;
  start(): void;
  stop(error: RunError): void;
  reply(requestId: number, reply: Reply): void;
  /** A built-in may go on for long after the addon has condemned its isolate. */
  checkMemory(): void;
}

/** A runner as its runs see it. */
export interface RunOwner {
  readonly config: RunnerConfig;
  readonly pool: IsolatePool;
  send(message: FromRunner): void;
  /** The run is waiting for something, or is not a short one. */
  paused(run: AssignedRun): void;
  /** Whether the author's code has been running without a break. */
  busy(run: AssignedRun, busy: boolean): void;
  /** A call of the tenant's has just returned from the main thread. */
  servedCall(tenant: string, startedAt: number): void;
  wedged(tenant: string): void;
}

/** Resolves when work that has been told to stop does, or else after calling `wedged`. */
export function expectToEnd(work: Promise<unknown> | undefined, wedged: () => void): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(() => resolve(wedged()), WEDGED_AFTER_MS);
    void Promise.resolve(work).then(() => resolve(clearTimeout(timer)));
  });
}
