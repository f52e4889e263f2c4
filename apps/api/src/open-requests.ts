import type { FastifyReply } from "fastify";

/** Something that a request is waiting for. */
interface Wait {
  /** Has the request answered now, with things as they stand. */
  cutShort(): void;
  /** The response has gone, or its client has. */
  abandon(): void;
}

/** The requests that are being held open, each with the way to answer it early. */
export class OpenRequests {
  readonly #waits = new Set<Wait>();
  #ending = false;

  /** Holds a request for up to `limitMs`, or until the API is about to stop. If its client leaves, its runs go on. */
  hold<Held extends Wait>({ raw }: FastifyReply, wait: Held, limitMs = Infinity): Held {
    if (raw.closed) {
      wait.abandon();
      return wait;
    }
    if (this.#ending) wait.cutShort();
    const timer = limitMs === Infinity ? undefined : setTimeout(() => wait.cutShort(), limitMs);
    this.#waits.add(wait);
    raw.once("close", () => {
      clearTimeout(timer);
      this.#waits.delete(wait);
      wait.abandon();
    });
    return wait;
  }

  /** A signal that aborts when the request should wait no longer, for any of those reasons. */
  signal(reply: FastifyReply, limitMs = Infinity): AbortSignal {
    const controller = new AbortController();
    const abort = (): void => controller.abort();
    this.hold(reply, { cutShort: abort, abandon: abort }, limitMs);
    return controller.signal;
  }

  endAll(): void {
    this.#ending = true;
    for (const wait of this.#waits) wait.cutShort();
  }
}
