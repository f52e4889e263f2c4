// A runner may have been taken over by a function that escaped from V8. It can then do as it likes with the runs that
// it holds, but whatever it writes to its worker, or fails to read, must not harm any other.
import type { Duplex } from "node:stream";
import { serialize } from "node:v8";
import { FrameReader, lengthPrefix } from "../channel/frames.ts";
import { type FromRunner, maxBytesOf, type RunnerConfig, type ToRunner } from "../channel/messages.ts";
import { decodeMessage, jsonBytesOf } from "../channel/runner-encoding.ts";
import { coalesce } from "./coalesce.ts";
import { checkMessage } from "./message-schema.ts";

/**
 * How much reading a runner gets in each period, in units of a small message. That is several times what the busiest
 * honest runner needs, and a fraction of the worker's time. Beyond it, the socket is not read until the debt is paid.
 */
const PERIOD_MS = 100;
const UNITS_PER_PERIOD = 8000;
const JSON_BYTES_PER_UNIT = 256;
const BYTES_PER_UNIT = 8192;

export interface ChannelListener {
  received(message: FromRunner): void;
  /** A message had the wrong shape or size. `id` is whatever it gave as its run. */
  malformed(id: unknown): void;
  /** Nothing more can be understood or sent. */
  broken(): void;
}

/** The worker's end of the socket to one runner. */
export class RunnerChannel {
  readonly send = coalesce<ToRunner>((messages) => this.#write(messages));
  readonly #socket: Duplex;
  readonly #listener: ChannelListener;
  readonly #config: RunnerConfig;
  #units = 0;
  #periodStart = 0;

  constructor(socket: Duplex, config: RunnerConfig, listener: ChannelListener) {
    this.#socket = socket;
    this.#listener = listener;
    this.#config = config;
    const frames = new FrameReader(Math.max(...Object.values(config.maxMessageBytes)), (frame) => this.#read(frame));
    // The process's exit says all that an error here could.
    socket.on("error", () => {});
    socket.on("data", (chunk: Buffer) => {
      try {
        frames.push(chunk);
      } catch {
        return this.#break();
      }
      this.#throttle();
    });
    this.#write([{ type: "config", config }]);
  }

  #read(frame: Buffer): void {
    this.#units += 1 + jsonBytesOf(frame) / JSON_BYTES_PER_UNIT + frame.length / BYTES_PER_UNIT;
    const data = decodeMessage(frame);
    const message = checkMessage(data);
    if (message && frame.length <= maxBytesOf(message, this.#config.maxMessageBytes))
      return this.#listener.received(message);
    // Building the error that says what is wrong costs far more than accepting a message.
    this.#units += 50;
    this.#listener.malformed((Object(data) as { id?: unknown }).id);
  }

  #throttle(): void {
    if (this.#units < UNITS_PER_PERIOD) return;
    const now = performance.now();
    const waitMs = (this.#units / UNITS_PER_PERIOD) * PERIOD_MS - (now - this.#periodStart);
    this.#units = 0;
    this.#periodStart = now + Math.max(waitMs, 0);
    if (waitMs <= 0) return;
    this.#socket.pause();
    setTimeout(() => this.#socket.resume(), waitMs);
  }

  #write(messages: ToRunner[]): void {
    if (this.#socket.writableLength > this.#config.memoryBytes) return this.#break();
    const frame = serialize(messages);
    this.#socket.cork();
    this.#socket.write(lengthPrefix(frame.length));
    this.#socket.write(frame);
    this.#socket.uncork();
  }

  #break(): void {
    this.#socket.destroy();
    this.#listener.broken();
  }
}
