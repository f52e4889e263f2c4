// As much of `process` as the ports of Node's modules use. The author's code never sees it.
import { invokeCallback } from "../isolate/host.ts";
import { Promise } from "../run/primordials.ts";

type Callback = (...args: unknown[]) => unknown;

const ticks: [Callback, ...unknown[]][] = [];

/** As in Node, a tick that another has queued runs before any promise does. */
function runTicks(): void {
  while (ticks.length > 0) for (const tick of ticks.splice(0)) invokeCallback(...tick);
}

export function nextTick(callback: Callback, ...args: unknown[]): void {
  if (ticks.push([callback, ...args]) === 1) void Promise.resolve().then(runTicks);
}

export const process = { nextTick, emitWarning(): void {} };
