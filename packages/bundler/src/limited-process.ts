// npm and the bundler both work on files that anyone can publish, and there may be no sandbox to put them in. So each
// runs as a Node process under Node's permission model. It can read and write only the folders that it is given, and
// cannot make a symbolic link, start another process or load an addon. No code of a package runs in either.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { realpath } from "node:fs/promises";
import { constants, getPriority, setPriority } from "node:os";
import { distFile } from "@fnq/assets";
import type { Budget } from "@fnq/budget";
import { MiB } from "@fnq/protocol";
import type { Report } from "./child/reports.ts";

const KEPT_CHARS = 16_000;
const WASM_PAGES_PER_MB = 16;
const OUT_OF_MEMORY = /out of memory|cannot allocate memory/i;

/** A limit, and the setting that it comes from. */
export type Limit = [amount: number, setting: string];

export interface ProcessPlan {
  program: "install" | "bundle";
  args?: string[];
  input?: string;
  environment?: Record<string, string | undefined>;
  /** Its working folder, and the only one that it can write to. */
  folder: string;
  readable: string[];
  timeoutMs: Limit;
  memoryMb: Limit;
  writtenMb?: Limit;
}

/** Whom a process works for. */
export interface ProcessOwner {
  tenant: string;
  /** The tenant is charged for the process here. */
  memory: Budget;
  signal: AbortSignal;
}

export interface ProcessEnd {
  /** A sentence, if it did not succeed. */
  failure?: string;
  /** The failure is the process's own verdict on its input. */
  refused?: boolean;
  /** The last that it printed. */
  output: string;
  writtenBytes: number;
}

function nodeFlags({ program, folder, readable, memoryMb: [memoryMb] }: ProcessPlan): string[] {
  // Later versions of Node also deny the network, and know the flag that allows it.
  const network = program === "install" && process.allowedNodeEnvironmentFlags.has("--allow-net");
  return [
    "--permission",
    ...[folder, ...readable].map((path) => `--allow-fs-read=${path}`),
    `--allow-fs-write=${folder}`,
    ...(network ? ["--allow-net"] : []),
    "--no-warnings",
    // These hold while the process is too busy to report its memory.
    `--max-old-space-size=${Math.floor(memoryMb / 2)}`,
    `--wasm-max-mem-pages=${memoryMb * WASM_PAGES_PER_MB}`,
  ];
}

/** Runs a process to its end, or until it passes a limit. */
export async function runLimited(plan: ProcessPlan, { tenant, memory, signal }: ProcessOwner): Promise<ProcessEnd> {
  const script = await realpath(distFile(`bundler/${plan.program}.cjs`));
  signal.throwIfAborted();
  const child = spawn(process.execPath, [...nodeFlags(plan), script, ...(plan.args ?? [])], {
    cwd: plan.folder,
    env: plan.environment ?? {},
    stdio: ["pipe", "pipe", "pipe", "ipc"],
  });
  const end: ProcessEnd = { output: "", writtenBytes: 0 };
  const fail = (why: string): void => {
    end.failure ??= why;
    child.kill("SIGKILL");
  };
  const tooMuchMemory = `It needed more than ${plan.memoryMb[0]} MB of memory (${plan.memoryMb[1]}).`;
  let charged = 0;
  const charge = (bytes: number): void => {
    memory.take(tenant, bytes - charged);
    charged = bytes;
  };

  // As for a runner, the worker goes first when cores are short.
  if (child.pid !== undefined) setPriority(child.pid, Math.min(getPriority() + 5, constants.priority.PRIORITY_LOW));
  child.stdin?.on("error", () => {}).end(plan.input);
  for (const stream of [child.stdout, child.stderr]) {
    stream?.setEncoding("utf8").on("data", (text: string) => (end.output = (end.output + text).slice(-KEPT_CHARS)));
  }
  child.on("message", (report: Report) => {
    if (report.type === "failed") {
      end.refused = true;
      return fail(report.message);
    }
    if (report.type === "memory")
      return report.bytes > plan.memoryMb[0] * MiB ? fail(tooMuchMemory) : charge(report.bytes);
    end.writtenBytes = report.bytes;
    const [mostMb = Infinity, setting] = plan.writtenMb ?? [];
    if (report.bytes > mostMb * MiB) fail(`The packages take more than ${mostMb} MB (${setting}).`);
  });
  const [timeoutMs, timeoutSetting] = plan.timeoutMs;
  const timer = setTimeout(() => fail(`It took more than ${timeoutMs} ms (${timeoutSetting}).`), timeoutMs);
  const abort = (): void => fail("The worker is stopping.");
  signal.addEventListener("abort", abort);
  try {
    const [status, killedBy] = (await once(child, "close")) as [number | null, string | null];
    if (status === 0) return end;
    if (OUT_OF_MEMORY.test(end.output)) return { ...end, failure: end.failure ?? tooMuchMemory, output: "" };
    return { ...end, failure: end.failure ?? `The process ended with ${killedBy ?? `status ${status}`}.` };
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", abort);
    charge(0);
  }
}
