import type { Wait } from "@fnq/queue";
import type { FastifyReply } from "fastify";

/** The requests that are being held open, each with the way to answer it early. */
export class OpenRequests {
  readonly #enders = new Set<() => void>();
  #ending = false;

  /** Calls `end` if the API is about to stop, and `closed` when the response has gone or its client has. */
  add({ raw }: FastifyReply, end: () => void, closed: () => void): void {
    if (raw.closed) return closed();
    if (this.#ending) end();
    this.#enders.add(end);
    raw.once("close", () => {
      this.#enders.delete(end);
      closed();
    });
  }

  /** Holds a request for up to `limitMs`. If its client leaves, this never settles and the runs go on. */
  hold(reply: FastifyReply, wait: Wait, limitMs: number): Wait["result"] {
    const cutShort = (): void => wait.cutShort();
    const timer = limitMs === Infinity ? undefined : setTimeout(cutShort, limitMs);
    this.add(reply, cutShort, () => {
      clearTimeout(timer);
      wait.abandon();
    });
    return wait.result;
  }

  endAll(): void {
    this.#ending = true;
    for (const end of this.#enders) end();
  }
}
