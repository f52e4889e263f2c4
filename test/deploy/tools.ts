import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { vi } from "vitest";
import { type Env, ROOT } from "../harness/fnq.ts";
import type { Cleanup } from "../harness/processes.ts";

export const read = (path: string): string => readFileSync(join(ROOT, path), "utf8");

interface Options {
  cwd?: string;
  env?: Env;
  input?: string;
}

/** Runs a tool to its end and gives its stdout. A failure rejects with all that it printed. */
export async function tool([program = "", ...args]: string[], { input, ...options }: Options = {}): Promise<string> {
  const running = promisify(execFile)(program, args, { cwd: ROOT, maxBuffer: Infinity, ...options });
  running.child.stdin?.on("error", () => {}).end(input);
  const { stdout } = await running.catch((error: Error & { stdout?: string }) => {
    throw new Error(`${error.message}\n${error.stdout ?? ""}`);
  });
  return stdout;
}

export interface Server {
  output(): string;
  /** Sends SIGTERM, and resolves to the exit status. */
  stop(): Promise<unknown>;
}

/** Starts a server that lives until the cleanup, and resolves once `probe` does. */
export async function startServer(
  cleanup: Cleanup,
  [program = "", ...args]: string[],
  probe: () => Promise<unknown>,
  options: Omit<Options, "input"> = {},
): Promise<Server> {
  const child = spawn(program, args, { ...options, detached: true, stdio: ["ignore", "pipe", "pipe"] });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk: Buffer) => (output += chunk.toString()));
  const exited = once(child, "exit").then(([status]) => status as unknown);
  cleanup.add(() => {
    if (child.pid && child.exitCode === null && child.signalCode === null) process.kill(-child.pid, "SIGKILL");
    return exited;
  });
  await vi.waitFor(probe, { timeout: 50_000, interval: 200 }).catch((error: Error) => {
    throw new Error(`${program} did not start: ${error.message}\n${output.slice(-3000)}`);
  });
  return { output: () => output, stop: () => (child.kill("SIGTERM"), exited) };
}

/** A probe for {@link startServer}. */
export const answers = (url: string) => async (): Promise<void> => {
  const { ok, status } = await fetch(url);
  if (!ok) throw new Error(`${url} answered ${status}`);
};
