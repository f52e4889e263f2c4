// The entry point of a runner process.
import { randomBytes } from "node:crypto";
import { writeSync } from "node:fs";
import { Socket } from "node:net";
import { constants, getPriority, setPriority } from "node:os";
import { deserialize } from "node:v8";
import { FrameReader } from "../channel/frames.ts";
import type { ToRunner } from "../channel/messages.ts";
import { CANNOT_CONFINE, CHANNEL_FD, UNCONFINED } from "../launch.ts";
import { ResidentMemory } from "../resident-memory.ts";
import { confine } from "./confinement/confine.ts";
import { GuestScript } from "./guest-script.ts";
import { Runner } from "./runner.ts";

const READ_BYTES = 256 * 1024;

// A terminal or a service manager signals every process. It is the worker that decides when its runners end.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => {});

// When cores are short the worker goes first, as every tenant's runs pass through it. Later threads inherit this.
setPriority(Math.min(getPriority() + 5, constants.priority.PRIORITY_LOW));

// All that needs a file or a socket comes before confinement.
const guest = new GuestScript();
const memory = process.platform === "linux" ? new ResidentMemory(process.pid) : { bytes: process.memoryUsage.rss };
// With a new buffer for each read, a large input would cost the main thread a full collection every few runs.
const buffer = Buffer.allocUnsafeSlow(READ_BYTES);
const received = (bytes: number): boolean => {
  frames.push(buffer.subarray(0, bytes));
  return true;
};
const channel = new Socket({ fd: CHANNEL_FD, onread: { buffer, callback: received } });

try {
  if (!process.argv.includes(UNCONFINED)) confine();
} catch (error) {
  writeSync(2, (error as Error).message);
  process.exit(CANNOT_CONFINE);
}

// Node starts its whole thread pool at the first slow call, and waits for each thread. On a busy machine that would take
// much of a run's timeout, so it is done ahead, but late enough that a short `fnq run` does not pay for it.
setTimeout(() => randomBytes(1, () => {}), 200);

let runner: Runner | undefined;
const frames = new FrameReader(Infinity, (frame) => {
  for (const message of deserialize(frame) as ToRunner[]) {
    if (message.type === "config") runner = new Runner(message.config, channel, guest, () => memory.bytes());
    else runner?.receive(message);
  }
});
// An ordinary exit would wait for every isolate's thread.
for (const event of ["end", "error"]) channel.on(event, () => process.kill(process.pid, "SIGKILL"));
