// What the sandbox's tests add to the executor's harness.
import { readdirSync, readFileSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Stop } from "@fnq/engine";
import { readRunRequest } from "@fnq/requests";
import { readSettings } from "@fnq/settings";
import { afterAll, onTestFinished } from "vitest";
import type { ExecutorObserver, RunHooks } from "../../executor/src/index.ts";
import { type Harness, type Request, startHarness } from "../../executor/test/harness.ts";

export * from "../../executor/test/harness.ts";

export type Environment = Record<string, string>;

export const LOCAL = { LOCAL_SANDBOX_ENABLED: "true", LOCAL_SANDBOX_PYTHON: process.env.LOCAL_SANDBOX_PYTHON ?? "" };

export const python = (code: string, more?: Partial<Request>): Request => ({ language: "python", code, ...more });

/** A harness that lasts for one test. */
export function testHarness(environment: Environment, observer?: ExecutorObserver): Harness {
  const harness = startHarness(environment, observer);
  onTestFinished(() => harness.executor.close());
  return harness;
}

/** A folder that lasts for the test file. */
export async function useFolder(): Promise<string> {
  const folder = await mkdtemp(join(tmpdir(), "fnq-test-"));
  afterAll(() => rm(folder, { recursive: true, force: true }));
  return folder;
}

/** Starts a run, and resolves once it has printed something. */
export async function begin({ run }: Harness, request: Request, retrySafe = false) {
  const stop = new Stop();
  const printed = Promise.withResolvers<void>();
  const finished = run(request, { stop, retrySafe, emit: () => printed.resolve() });
  await Promise.race([printed.promise, finished]);
  return { finished, cancel: () => (stop.request({ code: "cancelled", message: "Cancelled." }), finished) };
}

/** Gives a request to the executor as a worker's queue does, so that it may be declined. */
export function fromQueue({ executor }: Harness, request: Request, ttlMs = 60_000, hooks: Partial<RunHooks> = {}) {
  const { tenant = "", spec, input, credentials } = readRunRequest(JSON.stringify(request), readSettings({}));
  const run = { tenant, spec, inputs: [input], credentials, startBy: Date.now() + ttlMs };
  return executor.execute(run, { stop: new Stop(), ...hooks });
}

export const SLEEPER = "import time\nprint('asleep')\ntime.sleep(600)";

/** Empty for a process that is gone. */
function status(pid: number): string[] {
  try {
    return readFileSync(`/proc/${pid}/stat`, "utf8")
      .replace(/^.*\) /s, "")
      .split(" ");
  } catch {
    return [];
  }
}

export const isRunning = (pid: number): boolean => !["Z", "X", undefined].includes(status(pid)[0]);

export function descendants(root: number): number[] {
  const all = readdirSync("/proc").flatMap((name) => (+name ? [{ pid: +name, parent: Number(status(+name)[1]) }] : []));
  const below = (parent: number): number[] =>
    all.filter((each) => each.parent === parent).flatMap(({ pid }) => [pid, ...below(pid)]);
  return below(root);
}
