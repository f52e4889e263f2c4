import { ConnectionError, Fnq, RefusedError } from "@fnq/client";
import { parseExactly } from "@fnq/client/exact-json";
import type { Stop } from "@fnq/engine";
import { UsageError } from "./usage.ts";

/** Someone is waiting at a terminal, so a server that is down is reported soon. */
const FIRST_CONTACT_RETRIES = 2;
const CANCEL_TIMEOUT_MS = 5000;

/** The server that `--url` names: clients for it, and its failures in the command line's words. */
export class ServerLink {
  readonly client: Fnq;
  readonly #url: string;
  readonly #apiKey: string | undefined;

  constructor(url: string, apiKey: string | undefined) {
    this.#url = url;
    this.#apiKey = apiKey?.trim();
    this.client = this.withRetries(FIRST_CONTACT_RETRIES);
  }

  /** For long work with a server that has already answered, which should outlast its restart. */
  withRetries(retries: number): Fnq {
    try {
      return new Fnq({ url: this.#url, apiKey: this.#apiKey, retries, parseJson: parseExactly });
    } catch (error) {
      throw new UsageError((error as Error).message.replace(/^url/, "--url"));
    }
  }

  explained(error: unknown): unknown {
    if (error instanceof ConnectionError) {
      return new UsageError(`${error.message} Check --url, and that fnq is running.`);
    }
    if (!(error instanceof RefusedError)) return error;
    if (error.code !== "unauthorized") return new UsageError(error.message);
    const cause = this.#apiKey ? "The server does not know this API key" : "The server needs an API key";
    return new UsageError(`${cause}. Give one of its API_KEYS with --api-key or FNQ_API_KEY.`);
  }
}

/** A signal for the calls that go on after Ctrl-C to see the cancellation through. It aborts if they take too long. */
export function cancelDeadline(stop: Stop): AbortSignal {
  const giveUp = new AbortController();
  const unconfirmed = new UsageError(
    "The server did not confirm the cancellation, so the function may still be running.",
  );
  stop.listen(() => setTimeout(() => giveUp.abort(unconfirmed), CANCEL_TIMEOUT_MS).unref());
  return giveUp.signal;
}
