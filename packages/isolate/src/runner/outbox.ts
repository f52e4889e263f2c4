import type { FromRunner } from "../messages.ts";
import { Alarm } from "./alarm.ts";

const GATHER_MESSAGES = 64;

/** Sends a runner's messages in batches: each wakes the worker and becomes a call to Redis, which cost more than a small run does. */
export class Outbox {
  readonly #transmit: (messages: FromRunner[]) => void;
  readonly #alarm = new Alarm();
  #messages: FromRunner[] = [];
  #dueAt = Infinity;

  constructor(transmit: (messages: FromRunner[]) => void) {
    this.#transmit = transmit;
  }

  /** The message waits for others for at most `maxDelayMs`. */
  add(message: FromRunner, maxDelayMs: number): void {
    const delayMs = this.#messages.push(message) >= GATHER_MESSAGES ? 0 : maxDelayMs;
    const dueAt = delayMs === 0 ? 0 : performance.now() + delayMs;
    if (dueAt >= this.#dueAt) return;
    this.#dueAt = dueAt;
    this.#alarm.set(delayMs, this.#flush);
  }

  /** For when the event loop may not come round soon. */
  sendNow(message: FromRunner): void {
    this.#messages.push(message);
    this.#alarm.clear();
    this.#flush();
  }

  readonly #flush = (): void => {
    const messages = this.#messages;
    this.#messages = [];
    this.#dueAt = Infinity;
    this.#transmit(messages);
  };
}
