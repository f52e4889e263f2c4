import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { type Command, type Env, FNQ } from "./fnq.ts";

export interface CliOptions {
  stdin?: string;
  cwd?: string;
  env?: Env;
  command?: Command;
}

export interface CliResult {
  status: number | null;
  stdout: string;
  stderr: string;
}

/** One call of a command that ends by itself, such as `fnq run`. */
export class Cli {
  readonly ended: Promise<CliResult>;
  readonly child: ChildProcessWithoutNullStreams;
  readonly #printed = { stdout: "", stderr: "" };

  constructor(args: string[], { stdin = "", cwd, env, command: [program, ...first] = FNQ }: CliOptions = {}) {
    const { PATH, HOME } = process.env;
    this.child = spawn(program, [...first, ...args], { cwd, env: { PATH, HOME, EGRESS_ALLOWLIST: "", ...env } });
    this.child.stdin.on("error", () => {}).end(stdin);
    for (const name of ["stdout", "stderr"] as const) {
      this.child[name].setEncoding("utf8").on("data", (text: string) => (this.#printed[name] += text));
    }
    this.ended = once(this.child, "close").then(([status]) => ({ status: status as number | null, ...this.#printed }));
  }

  async logged(text: string): Promise<void> {
    while (!this.#printed.stderr.includes(text)) await once(this.child.stderr, "data");
  }
}

export const cli = (args: string[], options?: CliOptions): Promise<CliResult> => new Cli(args, options).ended;
