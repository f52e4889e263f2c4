import type { FromRunner } from "../messages.ts";
import { Alarm } from "./alarm.ts";

const GATHER_MS = 15;
const GATHER_MESSAGES = 64;

/**
 * Sends a runner's messages in batches. While more runs are about to start, it gathers for a moment:
 * each batch wakes the worker and becomes a call to Redis, which cost more than a small run does.
 */
export class Outbox {
  readonly #transmit: (messages: FromRunner[]) => void;
  readonly #alarm = new Alarm();
  #messages: FromRunner[] = [];
  #urgent = false;

  constructor(transmit: (messages: FromRunner[]) => void) {
    this.#transmit = transmit;
  }

  add(message: FromRunner, moreToCome: boolean): void {
    const count = this.#messages.push(message);
    if (this.#urgent) return;
    this.#urgent = count >= GATHER_MESSAGES || !moreToCome;
    if (this.#urgent || count === 1) this.#alarm.set(this.#urgent ? 0 : GATHER_MS, this.#flush);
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
    this.#urgent = false;
    this.#transmit(messages);
  };
}
