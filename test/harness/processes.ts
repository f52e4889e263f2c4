import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Things to undo, last first. A test file calls `close` when it is done. */
export class Cleanup {
  readonly #steps: (() => unknown)[] = [];

  add(step: () => unknown): void {
    this.#steps.push(step);
  }

  tempDir(): string {
    const dir = mkdtempSync(join(tmpdir(), "fnq-test-"));
    this.add(() => rmSync(dir, { recursive: true, force: true }));
    return dir;
  }

  async close(): Promise<void> {
    for (const step of this.#steps.splice(0).reverse()) await step();
  }
}

export async function freePort(): Promise<number> {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), "close");
  return port;
}

export interface ProcessRow {
  pid: number;
  parent: number;
  rssBytes: number;
  command: string;
}

/** Every process that has not ended. */
export function processTable(): ProcessRow[] {
  const rows = execFileSync("ps", ["-A", "-ww", "-o", "pid=,ppid=,rss=,stat=,command="], { encoding: "utf8" })
    .trim()
    .split("\n");
  return rows.flatMap((row) => {
    const [pid, parent, rss, state, ...command] = row.trim().split(/\s+/);
    return state?.startsWith("Z")
      ? []
      : [{ pid: Number(pid), parent: Number(parent), rssBytes: Number(rss) * 1024, command: command.join(" ") }];
  });
}

export function descendantsOf(pid: number, table = processTable()): ProcessRow[] {
  const children = table.filter(({ parent }) => parent === pid);
  return children.flatMap((child) => [child, ...descendantsOf(child.pid, table)]);
}
