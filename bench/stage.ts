import { fork } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { Redis } from "ioredis";
import { type Env, type FnqProcess, startFnq } from "../test/harness/fnq.ts";
import { Cleanup, descendantsOf, type ProcessRow, processTable } from "../test/harness/processes.ts";
import type { Figures } from "./load.ts";

/** One figure of the report. */
export interface Result {
  label: string;
  value: number;
  unit: "x" | "%" | "ms" | "MB" | "µs" | "";
  target?: { atLeast: number } | { atMost: number };
  detail: string;
  /** It says how many times better than the baseline fnq or a peer is, and belongs in the chart. */
  bar?: "fnq" | "peer";
}

export type Row = (stage: Stage) => Promise<Result | Result[]>;
export type Side = (seconds: number) => Promise<Figures>;

export const ROUND_SECONDS = 3;

export const describe = ({ perSecond, p50Ms, cpuMicros }: Figures): string =>
  `${perSecond.toFixed(0)}/s, median ${p50Ms.toFixed(2)} ms${cpuMicros ? `, CPU ${cpuMicros.map(Math.round).join(" + ")} µs` : ""}`;

/** A round to warm up, then the median of three by their value. */
export async function medianRound<Round extends { value: number }>(round: () => Promise<Round>): Promise<Round> {
  await round();
  const rounds: [Round, Round, Round] = [await round(), await round(), await round()];
  return rounds.sort((a, b) => a.value - b.value)[1];
}

/** Times two sides in turn, and gives the median of their ratio. */
export function compare(
  ours: Side,
  theirs: Side,
  by: "rate" | "latency" = "rate",
): Promise<{ value: number; detail: string; own?: Figures }> {
  return medianRound(async () => {
    const [other, own] = [await theirs(ROUND_SECONDS), await ours(ROUND_SECONDS)];
    const value = by === "rate" ? own.perSecond / other.perSecond : other.p50Ms / own.p50Ms;
    return { value, own, detail: `${describe(own)}; against ${describe(other)}` };
  });
}

/** The processes that one row needs. Each row gets new ones, with default settings. */
export class Stage extends Cleanup {
  /** `fnq dev`, and its Redis. */
  async fnq(env: Env = {}): Promise<FnqProcess & { redis: Redis }> {
    const DATA_DIR = this.tempDir();
    const fnq = await startFnq(this, "dev", { DATA_DIR, ...env });
    const redis = new Redis({ path: join(DATA_DIR, "redis.sock") });
    this.add(() => {
      redis.disconnect();
      return fnq.stop();
    });
    return Object.assign(fnq, { redis });
  }

  async baseline(): Promise<string> {
    const child = fork(join(import.meta.dirname, "baseline.ts"));
    this.add(() => child.disconnect());
    const [port] = (await once(child, "message")) as [number];
    return `http://127.0.0.1:${port}`;
  }

  /** A loopback server that answers after `delayMs`. Resolves to its host and port. */
  async upstream(delayMs = 0): Promise<string> {
    const server = createServer((_, response) => {
      const answer = (): unknown => response.end('{"ok":true}');
      if (delayMs > 0) setTimeout(answer, delayMs);
      else answer();
    });
    await once(server.listen({ port: 0, host: "127.0.0.1", backlog: 4096 }), "listening");
    this.add(() => server.close().closeAllConnections());
    return `127.0.0.1:${(server.address() as AddressInfo).port}`;
  }
}

function familyOf(pid: number): ProcessRow[] {
  const table = processTable();
  return [...table.filter((row) => row.pid === pid), ...descendantsOf(pid, table)];
}

/** The resident memory of a process and all that it started. */
export function residentMb(pid: number): number {
  return familyOf(pid).reduce((sum, { rssBytes }) => sum + rssBytes, 0) / 2 ** 20;
}

/** The CPU time of `fnq dev`, of the engines that it started, and of its Redis. Linux counts it in ticks of 10 ms. */
function cpuMicros(pid: number): number[] {
  let [main, engines, redis] = [0, 0, 0];
  for (const row of familyOf(pid)) {
    // A sandbox's process may have ended since, and then counts with its parent's children.
    const stat = existsSync(`/proc/${row.pid}`) ? readFileSync(`/proc/${row.pid}/stat`, "utf8") : "";
    const ticks = stat.slice(stat.lastIndexOf(")")).split(" ").slice(12, 16).map(Number);
    const [user = 0, system = 0, childrenUser = 0, childrenSystem = 0] = ticks;
    if (row.pid === pid) main += user + system;
    else if (row.command.startsWith("redis-server")) redis += user + system;
    else engines += user + system;
    engines += childrenUser + childrenSystem;
  }
  return [main, engines, redis].map((ticks) => ticks * 10_000);
}

/** On Linux, adds the CPU that `fnq dev` and all that it started spend on a request. It is steadier than the rate. */
export function withCpu(pid: number, side: Side): Side {
  if (process.platform !== "linux") return side;
  return async (seconds) => {
    const before = cpuMicros(pid);
    const figures = await side(seconds);
    return { ...figures, cpuMicros: cpuMicros(pid).map((after, at) => (after - (before[at] ?? 0)) / figures.requests) };
  };
}

export async function withPeakMb<Value>(pid: number, work: Promise<Value>, everyMs = 500): Promise<[Value, number]> {
  let peak = 0;
  const timer = setInterval(() => (peak = Math.max(peak, residentMb(pid))), everyMs);
  const value = await work.finally(() => clearInterval(timer));
  return [value, Math.max(peak, residentMb(pid))];
}

export async function redisFigures(redis: Redis, ...names: string[]): Promise<number[]> {
  const info = await redis.info();
  return names.map((name) => Number(new RegExp(`^${name}:(.*)$`, "m").exec(info)?.[1]));
}
