import { type ChildProcess, spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { type Cleanup, descendantsOf } from "./processes.ts";

export const ROOT = join(import.meta.dirname, "../..");
export const FNQ = [process.execPath, "--", join(ROOT, "apps/cli/src/main.ts")] as const;
export const TEST_KEY = "0123456789abcdef".repeat(4);

export type Command = readonly [string, ...string[]];
export type Env = Record<string, string | undefined>;
export type LogLine = Record<string, unknown> & { msg: string };

/** A real `fnq dev`, `fnq api` or `fnq worker`, on a free port and in a process group of its own. */
export class FnqProcess {
  url = "";
  stderr = "";
  readonly logs: LogLine[] = [];
  /** Its exit status, or the signal that ended it. */
  readonly exited: Promise<number | string>;
  readonly #child: ChildProcess;
  readonly #news = new EventEmitter();

  constructor(cleanup: Cleanup, role: string, env: Env = {}, [command, ...args]: Command = FNQ) {
    // No test may reach past this machine, so nothing is allowed unless it says so.
    const defaults = { PORT: "0", DATA_DIR: cleanup.tempDir(), EGRESS_ALLOWLIST: "", LOCAL_SANDBOX_ENABLED: "false" };
    const child = spawn(command, [...args, role], {
      detached: true,
      env: { PATH: process.env.PATH, HOME: process.env.HOME, ...defaults, ...env },
    });
    this.#child = child;
    this.exited = once(child, "close").then(([code, signal]) => (code ?? signal) as number | string);
    child.stderr.on("data", (chunk: Buffer) => (this.stderr += chunk.toString()));
    createInterface({ input: child.stdout }).on("line", (line) => {
      this.logs.push(JSON.parse(line) as LogLine);
      this.#news.emit("log");
    });
    cleanup.add(() => this.kill());
  }

  get pid(): number {
    return this.#child.pid ?? -1;
  }

  /** Resolves to the first log line that matches, past or future. */
  async logged(matches: (line: LogLine) => boolean): Promise<LogLine> {
    for (let ended = false; ;) {
      const line = this.logs.find(matches);
      if (line) return line;
      if (ended) throw new Error(`fnq ended with ${await this.exited}: ${this.stderr}`);
      ended = await Promise.race([once(this.#news, "log").then(() => false), this.exited.then(() => true)]);
    }
  }

  async ready(): Promise<this> {
    this.url = String((await this.logged(({ msg }) => msg.startsWith("Ready"))).url);
    return this;
  }

  runnerPids(): number[] {
    return descendantsOf(this.pid).flatMap(({ pid, command }) => (command.includes("--no-node-snapshot") ? [pid] : []));
  }

  signal(signal: NodeJS.Signals, { wholeGroup = false } = {}): void {
    if (wholeGroup) process.kill(-this.pid, signal);
    else this.#child.kill(signal);
  }

  stop(): Promise<number | string> {
    this.signal("SIGTERM");
    return this.exited;
  }

  kill(): Promise<number | string> {
    this.signal("SIGKILL");
    return this.exited;
  }
}

export function startFnq(cleanup: Cleanup, role: "dev" | "api" | "worker", env: Env = {}): Promise<FnqProcess> {
  return new FnqProcess(cleanup, role, env).ready();
}
