import type { CheckResult, Run } from "@fnq/protocol/answers";
import { createParser, type EventSourceMessage } from "eventsource-parser";
import { RunFailedError } from "./errors.ts";
import type { BatchRequest, RunRequest } from "./requests.ts";
import { type Call, pause, Transport, type TransportOptions } from "./transport.ts";

export interface FnqOptions extends TransportOptions {
  /** How long one request waits for a run before the next takes over. Keep it under any proxy's idle timeout. 25 by default. */
  holdSeconds?: number;
}

export interface CallOptions {
  /** Ends the call. The run goes on; `cancel` ends that. */
  signal?: AbortSignal;
}

export interface SubmitOptions extends CallOptions {
  /**
   * Calls with one key share one outcome, which is kept for 24 hours. By default each call makes its own key, so
   * that it can be sent again safely. With `false` there is none, and a request that may have arrived is not repeated.
   */
  idempotencyKey?: string | false;
}

export type StreamEvent<Result = unknown> =
  | { type: "log"; text: string }
  | { type: "yield"; value: unknown }
  | { type: "done"; run: Run<Result> };

const RECONNECT_MS = 250;

const isFinished = ({ status }: Run): boolean => status !== "queued" && status !== "running";
const runPath = (id: string): string => `/v1/runs/${encodeURIComponent(id)}`;

/** The events of one connection, until it ends or breaks. */
async function* messagesIn({ body }: Response): AsyncGenerator<EventSourceMessage> {
  const messages: EventSourceMessage[] = [];
  const parser = createParser({ onEvent: (message) => messages.push(message) });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  try {
    for (;;) {
      const chunk = await reader?.read().catch(() => undefined);
      if (!chunk || chunk.done) return;
      parser.feed(chunk.value);
      yield* messages.splice(0);
    }
  } finally {
    await reader?.cancel().catch(() => {});
  }
}

/** A client of fnq's HTTP API. */
export class Fnq {
  readonly #transport: Transport;
  readonly #prefer: string;

  constructor({ holdSeconds = 25, ...options }: FnqOptions) {
    if (!(holdSeconds > 0 && Number.isFinite(holdSeconds))) throw new TypeError("holdSeconds must be above 0.");
    this.#transport = new Transport(options);
    this.#prefer = `wait=${holdSeconds}`;
  }

  /** Resolves to the finished run, whether it succeeded or not. */
  async run<Result = unknown>(request: RunRequest, options: SubmitOptions = {}): Promise<Run<Result>> {
    return this.#finished(await this.#submit<Run<Result>>("/v1/runs", request, options), options);
  }

  /** Resolves to what the function returned. Rejects with a {@link RunFailedError} if the run did not succeed. */
  async result<Result = unknown>(request: RunRequest, options?: SubmitOptions): Promise<Result> {
    const run = await this.run<Result>(request, options);
    if (run.error) throw new RunFailedError(run, run.error);
    return run.result as Result;
  }

  /** Resolves as soon as the run is queued. */
  submit<Result = unknown>(request: RunRequest, options: SubmitOptions = {}): Promise<Run<Result>> {
    return this.#submit("/v1/runs?wait=false", request, options);
  }

  /** Resolves to one finished run for each item, in order. */
  async batch<Result = unknown>(request: BatchRequest, options: SubmitOptions = {}): Promise<Run<Result>[]> {
    const { runs } = await this.#submit<{ runs: Run<Result>[] }>("/v1/batches", request, options);
    for (const [index, run] of runs.entries()) runs[index] = await this.#finished(run, options);
    return runs;
  }

  /** The run as it stands. */
  get<Result = unknown>(id: string, { signal }: CallOptions = {}): Promise<Run<Result>> {
    return this.#transport.json({ method: "GET", path: runPath(id), signal });
  }

  /** Resolves to the run once it has finished, however long that takes. */
  async wait<Result = unknown>(id: string, { signal }: CallOptions = {}): Promise<Run<Result>> {
    const call: Call = { method: "GET", path: `${runPath(id)}?wait=true`, headers: { prefer: this.#prefer }, signal };
    for (;;) {
      const run = await this.#transport.json<Run<Result>>(call);
      if (isFinished(run)) return run;
    }
  }

  /** The run's logs and yielded values from its start, then `done`. A broken stream is resumed where it stopped. */
  async *stream<Result = unknown>(id: string, { signal }: CallOptions = {}): AsyncGenerator<StreamEvent<Result>, void> {
    for (let lastId: string | undefined; ; await pause(RECONNECT_MS, signal)) {
      const call: Call = { method: "GET", path: `${runPath(id)}/events`, headers: { "last-event-id": lastId }, signal };
      const response = await this.#transport.send(call, "text/event-stream", async (opened) => opened);
      for await (const { id: eventId, event: type, data } of messagesIn(response)) {
        lastId = eventId;
        const fields = this.#transport.parseJson(data) as object;
        if (type === "done") return yield { type, run: fields as Run<Result> };
        if (type === "log" || type === "yield") yield { type, ...fields } as StreamEvent<Result>;
      }
    }
  }

  /** Cancels the run, and resolves to it. One that had already finished stays as it was. */
  cancel<Result = unknown>(id: string, { signal }: CallOptions = {}): Promise<Run<Result>> {
    return this.#transport.json({ method: "POST", path: `${runPath(id)}/cancel`, signal });
  }

  /** Cancels a workflow's runs, present and later. Resolves to how many had not finished. */
  async cancelWorkflow(id: string, { tenant, signal }: CallOptions & { tenant?: string } = {}): Promise<number> {
    const query = tenant === undefined ? "" : `?${new URLSearchParams({ tenant })}`;
    const path = `/v1/workflows/${encodeURIComponent(id)}/cancel${query}`;
    return (await this.#transport.json<{ cancelled: number }>({ method: "POST", path, signal })).cancelled;
  }

  /** The save-time check. It runs nothing. */
  check(request: RunRequest, { signal }: CallOptions = {}): Promise<CheckResult> {
    return this.#transport.json({ method: "POST", path: "/v1/check", body: request, signal });
  }

  #submit<Answer>(path: string, body: object, options: SubmitOptions): Promise<Answer> {
    const { idempotencyKey: key = crypto.randomUUID(), signal } = options;
    const headers = { prefer: this.#prefer, "idempotency-key": key === false ? undefined : key };
    return this.#transport.json({ method: "POST", path, body, headers, signal, once: key === false });
  }

  async #finished<Result>(run: Run<Result>, options: CallOptions): Promise<Run<Result>> {
    return isFinished(run) ? run : this.wait(run.id, options);
  }
}
