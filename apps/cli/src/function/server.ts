import { ConnectionError, Fnq, RefusedError, type RunRequest } from "@fnq/client";
import { parseExactly } from "@fnq/client/exact-json";
import type { Stop } from "@fnq/engine";
import type { CheckResult, Run } from "@fnq/protocol";
import { UsageError } from "../usage.ts";
import type { Backend, LiveOutput } from "./backend.ts";

/** Someone is waiting at a terminal, so a server that is down is reported soon. */
const RETRIES = 2;
const CANCEL_TIMEOUT_MS = 5000;

/** The fnq server that `--url` names. */
export class Server implements Backend {
  readonly #client: Fnq;
  readonly #hasKey: boolean;

  constructor(url: string, apiKey: string | undefined) {
    this.#hasKey = Boolean(apiKey);
    try {
      this.#client = new Fnq({ url, apiKey: apiKey?.trim(), retries: RETRIES, parseJson: parseExactly });
    } catch (error) {
      throw new UsageError((error as Error).message.replace(/^url/, "--url"));
    }
  }

  async run(request: RunRequest, output: LiveOutput, stop: Stop): Promise<Run> {
    const giveUp = new AbortController();
    const { signal } = giveUp;
    const unconfirmed = new UsageError("The server did not confirm the cancellation, so the run may still be going.");
    stop.listen(() => setTimeout(() => giveUp.abort(unconfirmed), CANCEL_TIMEOUT_MS).unref());
    try {
      const { id } = await this.#client.submit(request, { signal });
      stop.listen(() => void this.#client.cancel(id, { signal }).catch(() => giveUp.abort(unconfirmed)));
      for await (const event of this.#client.stream(id, { signal })) {
        if (event.type === "done") return event.run;
        if (event.type === "log") output.log(event.text);
        else output.yielded(event.value);
      }
      throw new Error("A stream ended without its run.");
    } catch (error) {
      throw this.#explained(error);
    }
  }

  check(request: RunRequest): Promise<CheckResult> {
    return this.#client.check(request).catch((error: unknown) => Promise.reject(this.#explained(error)));
  }

  #explained(error: unknown): unknown {
    if (error instanceof ConnectionError)
      return new UsageError(`${error.message} Check --url, and that fnq is running.`);
    if (!(error instanceof RefusedError)) return error;
    if (error.code !== "unauthorized") return new UsageError(error.message);
    const cause = this.#hasKey ? "The server does not know this API key" : "The server needs an API key";
    return new UsageError(`${cause}. Give one of its API_KEYS with --api-key or FNQ_API_KEY.`);
  }
}
