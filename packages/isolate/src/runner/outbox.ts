import type { Writable } from "node:stream";
import { MiB } from "@fnq/protocol";
import { type FromRunner, maxBytesOf, type MessageSizes } from "../channel/messages.ts";
import { encodeMessage } from "../channel/runner-encoding.ts";
import { Alarm } from "./alarm.ts";

const GATHER_MESSAGES = 64;
const BACKED_UP_BYTES = 32 * MiB;

/** Sends a runner's messages in batches: each wakes the worker and becomes a call to Redis, which cost more than a small run does. */
export class Outbox {
  readonly #channel: Writable;
  readonly #maxMessageBytes: MessageSizes;
  readonly #alarm = new Alarm();
  #gathered = 0;
  #dueAt = Infinity;

  constructor(channel: Writable, maxMessageBytes: MessageSizes) {
    this.#channel = channel;
    this.#maxMessageBytes = maxMessageBytes;
  }

  /** Results are coming faster than the worker reads them. */
  get backedUp(): boolean {
    return this.#channel.writableLength > BACKED_UP_BYTES;
  }

  /** The message waits for others for at most `maxDelayMs`. False if it is too large to send, or not plain data. */
  add(message: FromRunner, maxDelayMs: number): boolean {
    let frame: Buffer;
    try {
      frame = encodeMessage(message, maxBytesOf(message, this.#maxMessageBytes));
    } catch {
      return false;
    }
    if (this.#gathered++ === 0) this.#channel.cork();
    this.#channel.write(frame);
    const delayMs = this.#gathered >= GATHER_MESSAGES ? 0 : maxDelayMs;
    const dueAt = delayMs === 0 ? 0 : performance.now() + delayMs;
    if (dueAt < this.#dueAt) {
      this.#dueAt = dueAt;
      this.#alarm.set(delayMs, this.flush);
    }
    return true;
  }

  /** Sends now, for when the event loop may not come round soon. */
  readonly flush = (): void => {
    this.#alarm.clear();
    this.#gathered = 0;
    this.#dueAt = Infinity;
    this.#channel.uncork();
  };
}
