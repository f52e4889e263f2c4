// The `process` that packages see. They ask it which platform they are on, and for little else.
import { current } from "../isolate/host.ts";
import * as ticks from "../node/process.ts" with { lazy: "true" };
import * as timers from "../web/timers.ts" with { lazy: "true" };

/** The version of Node whose modules an isolate's follow. */
const NODE_VERSION = "24.0.0";

const output = (fd: number): object => ({
  fd,
  isTTY: false,
  write: (text: unknown) => (current().run.log(String(text)), true),
});

const nanoseconds = (): number => Math.round(timers.performance.now() * 1e6);

function hrtime([seconds, nanos]: [number, number] = [0, 0]): [number, number] {
  const elapsed = nanoseconds() - seconds * 1e9 - nanos;
  return [Math.floor(elapsed / 1e9), elapsed % 1e9];
}

/** No event of a process ever happens here. */
const ignore = (): object => process;

export const process: object = {
  env: {},
  argv: [],
  execArgv: [],
  pid: 1,
  platform: "linux",
  arch: "x64",
  version: `v${NODE_VERSION}`,
  versions: { node: NODE_VERSION },
  release: { name: "node" },
  features: {},
  stdout: output(1),
  stderr: output(2),
  umask: () => 0o022,
  cwd: () => "/",
  uptime: () => timers.performance.now() / 1000,
  hrtime: Object.assign(hrtime, { bigint: () => BigInt(nanoseconds()) }),
  nextTick: (...args: Parameters<typeof ticks.nextTick>) => ticks.nextTick(...args),
  emitWarning(): void {},
  listeners: () => [],
  on: ignore,
  once: ignore,
  off: ignore,
  addListener: ignore,
  removeListener: ignore,
};
