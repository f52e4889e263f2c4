import type {
  Batch,
  CheckResult,
  ExpiredRun,
  FeedPage,
  Run,
  RunListing,
  ToolAnswer,
  ToolCall,
  Usage,
} from "@fnq/protocol/answers";
import { RefusedError, RunFailedError } from "./errors.ts";
import { finishedInOrder, isFinished } from "./finished-runs.ts";
import type { BatchPageQuery, FeedQuery, ListQuery, UsageQuery } from "./queries.ts";
import type { BatchRequest, Generated, GenerateRequest, RunRequest } from "./requests.ts";
import { messagesIn } from "./server-sent-events.ts";
import { type Tool, ToolRunner } from "./tool-runner.ts";
import { type HttpCall, pause, Transport, type TransportOptions } from "./transport.ts";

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
   * Calls with one key share one outcome, which is kept for 24 hours. By default each call makes a key for its own
   * retries, which the server keeps only for `RESULT_TTL_MS`. With `false` there is no key, and a request that may
   * have arrived is not repeated.
   */
  idempotencyKey?: string | false;
}

export interface WaitOptions extends CallOptions {
  /** The functions that answer the run's `tools.name(input)`. Each is run once for each call. */
  tools?: Record<string, Tool>;
}

export type RunOptions = SubmitOptions & WaitOptions;

export type StreamEvent<Result = unknown> =
  | { type: "log"; text: string }
  | { type: "yield"; value: unknown }
  | ({ type: "call" } & ToolCall)
  | { type: "done"; run: Run<Result> };

/** A batch as it was accepted. */
export interface SubmittedBatch<Result = unknown> {
  id: string;
  runs: Run<Result>[];
}

const RECONNECT_MS = 250;
const PROGRESS_SECONDS = 0.25;

const batchPath = (id: string): string => `/v1/batches/${encodeURIComponent(id)}`;
const runPath = (id: string): string => `/v1/runs/${encodeURIComponent(id)}`;
const callPath = (id: string, callId: string): string => `${runPath(id)}/calls/${encodeURIComponent(callId)}`;

/** Unlike `crypto.randomUUID`, this also works on a page that is served over plain HTTP. */
const randomKey = (): string => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** A client of fnq's HTTP API. */
export class Fnq {
  readonly #transport: Transport;
  readonly #prefer: string;
  readonly #holdMs: number;

  constructor({ holdSeconds = 25, ...options }: FnqOptions) {
    if (!(holdSeconds > 0 && Number.isFinite(holdSeconds))) throw new TypeError("holdSeconds must be above 0.");
    this.#transport = new Transport(options);
    this.#holdMs = holdSeconds * 1000;
    this.#prefer = `wait=${holdSeconds}`;
  }

  /** Resolves to the finished run, whether it succeeded or not. */
  async run<Result = unknown>(request: RunRequest, options: RunOptions = {}): Promise<Run<Result>> {
    const named = options.tools ? { ...request, tools: request.tools ?? Object.keys(options.tools) } : request;
    return this.#toEnd(await this.#submit<Run<Result>>("/v1/runs", named, options), options);
  }

  /** Resolves to what the function returned. Rejects with a {@link RunFailedError} if the run did not succeed. */
  async result<Result = unknown>(request: RunRequest, options?: RunOptions): Promise<Result> {
    const run = await this.run<Result>(request, options);
    if (run.error) throw new RunFailedError(run, run.error);
    return run.result as Result;
  }

  /** Resolves as soon as the run is queued. */
  submit<Result = unknown>(request: RunRequest, options: SubmitOptions = {}): Promise<Run<Result>> {
    return this.#submit("/v1/runs?wait=false", request, options);
  }

  /** The run as it stands. */
  get<Result = unknown>(id: string, { signal }: CallOptions = {}): Promise<Run<Result>> {
    return this.#transport.json({ method: "GET", path: runPath(id), signal });
  }

  /** Resolves to the run once it has finished, however long that takes. */
  async wait<Result = unknown>(id: string, options: WaitOptions = {}): Promise<Run<Result>> {
    return this.#toEnd(await this.#hold<Result>(id, options.signal), options);
  }

  /** Answers one of a run's `pendingCalls`, and resolves to the run as it stands. The first answer stands. */
  answer<Result = unknown>(
    id: string,
    callId: string,
    answer: ToolAnswer,
    { signal }: CallOptions = {},
  ): Promise<Run<Result>> {
    return this.#transport.json({ method: "POST", path: callPath(id, callId), body: answer, signal });
  }

  /** The run's logs, yields and tool calls from its start, then `done`. A broken stream is resumed where it stopped. */
  async *stream<Result = unknown>(id: string, { signal }: CallOptions = {}): AsyncGenerator<StreamEvent<Result>, void> {
    for (let lastId: string | undefined; ; await pause(RECONNECT_MS, signal)) {
      const call: HttpCall = {
        method: "GET",
        path: `${runPath(id)}/events`,
        headers: { "last-event-id": lastId },
        signal,
      };
      const response = await this.#transport.send(call, "text/event-stream", async (opened) => opened);
      for await (const { id: eventId, event: type, data } of messagesIn(response)) {
        lastId = eventId;
        const fields = this.#transport.parseJson(data) as object;
        if (type === "done") return yield { type, run: fields as Run<Result> };
        if (type === "log" || type === "yield" || type === "call") yield { type, ...fields } as StreamEvent<Result>;
      }
    }
  }

  /** Cancels the run, and resolves to it. One that had already finished stays as it was. */
  cancel<Result = unknown>(id: string, { signal }: CallOptions = {}): Promise<Run<Result>> {
    return this.#transport.json({ method: "POST", path: `${runPath(id)}/cancel`, signal });
  }

  /** Cancels a workflow's runs, present and later. Resolves to how many had not finished. */
  async cancelWorkflow(id: string, { tenant, signal }: CallOptions & { tenant?: string } = {}): Promise<number> {
    const call: HttpCall = {
      method: "POST",
      path: `/v1/workflows/${encodeURIComponent(id)}/cancel`,
      query: { tenant },
      signal,
    };
    return (await this.#transport.json<{ cancelled: number }>(call)).cancelled;
  }

  /** The save-time check. It runs nothing. */
  check(request: RunRequest, { signal }: CallOptions = {}): Promise<CheckResult> {
    return this.#transport.json({ method: "POST", path: "/v1/check", body: request, signal });
  }

  /** Has the server's model write a function. Each question costs, so one that may have arrived is not repeated. */
  generate(request: GenerateRequest, { signal }: CallOptions = {}): Promise<Generated> {
    return this.#transport.json({ method: "POST", path: "/v1/generate", body: request, signal, once: true });
  }

  /** Resolves to one finished run for each item, in order. */
  async batch<Result = unknown>(request: BatchRequest, options: SubmitOptions = {}): Promise<Run<Result>[]> {
    const { id, runs } = await this.#submit<SubmittedBatch<Result>>("/v1/batches", request, options);
    const finished: Run<Result>[] = [];
    for await (const run of this.#finishedInOrder(id, runs, options)) {
      if ("expired" in run) throw new RefusedError(410, "expired", `The run ${run.id} is no longer kept.`, id);
      finished.push(run);
    }
    return finished;
  }

  /** Resolves as soon as the batch is queued. */
  submitBatch<Result = unknown>(request: BatchRequest, options: SubmitOptions = {}): Promise<SubmittedBatch<Result>> {
    return this.#submit("/v1/batches?wait=false", request, options);
  }

  /** The batch's counts as they stand. */
  getBatch(id: string, { signal }: CallOptions = {}): Promise<Batch> {
    return this.#transport.json({ method: "GET", path: batchPath(id), signal });
  }

  /** The batch's counts at once, and then up to four times a second when they have changed, until it has finished. */
  async *batchProgress(id: string, { signal }: CallOptions = {}): AsyncGenerator<Batch, void> {
    const headers = { prefer: `wait=${PROGRESS_SECONDS}` };
    let batch = await this.getBatch(id, { signal });
    yield batch;
    while (!batch.finished) {
      const earlier = JSON.stringify(batch);
      batch = await this.#transport.json({ method: "GET", path: `${batchPath(id)}?wait=true`, headers, signal });
      if (JSON.stringify(batch) !== earlier) yield batch;
    }
  }

  /** Some of a batch's runs as they stand, in the order of its items. */
  async batchPage<Result = unknown>(
    id: string,
    { offset, limit, signal }: BatchPageQuery & CallOptions = {},
  ): Promise<(Run<Result> | ExpiredRun)[]> {
    const call: HttpCall = { method: "GET", path: `${batchPath(id)}/runs`, query: { offset, limit }, signal };
    return (await this.#transport.json<{ runs: (Run<Result> | ExpiredRun)[] }>(call)).runs;
  }

  /** Each of a batch's runs once it has finished, in the order of the items. */
  async *batchRuns<Result = unknown>(
    id: string,
    options: CallOptions = {},
  ): AsyncGenerator<Run<Result> | ExpiredRun, void> {
    const { total } = await this.getBatch(id, options);
    yield* this.#finishedInOrder<Result>(id, Array.from({ length: total }), options);
  }

  /** Cancels the runs of a batch that have not finished. */
  cancelBatch(id: string, { signal }: CallOptions = {}): Promise<Batch> {
    return this.#transport.json({ method: "POST", path: `${batchPath(id)}/cancel`, signal });
  }

  /** One page of the summaries of finished runs, newest first. */
  list({ signal, ...query }: ListQuery & CallOptions = {}): Promise<RunListing> {
    return this.#transport.json({ method: "GET", path: "/v1/runs", query, signal });
  }

  /**
   * Every finished run once, in pages, without end. The first page comes at once and may be empty; later ones come
   * when there is news. Store a page's `next` once you have handled it, and give it as `after` to resume from there.
   */
  async *feed({ after, limit, signal }: FeedQuery & CallOptions = {}): AsyncGenerator<FeedPage, void> {
    // The first request does not wait. If one with `now` were held and then sent again, runs would be skipped.
    for (let isFirst = true; ; isFirst = false) {
      const headers = { prefer: isFirst ? undefined : this.#prefer };
      const call: HttpCall = { method: "GET", path: "/v1/feed", query: { after, limit }, headers, signal };
      const page = await this.#transport.json<FeedPage>(call);
      after = page.next;
      if (isFirst || page.gap || page.runs.length > 0) yield page;
    }
  }

  /** What ran, by tenant and UTC day. */
  async usage({ signal, ...query }: UsageQuery & CallOptions = {}): Promise<Usage[]> {
    return (await this.#transport.json<{ usage: Usage[] }>({ method: "GET", path: "/v1/usage", query, signal })).usage;
  }

  async #toEnd<Result>(run: Run<Result>, { tools, signal }: WaitOptions): Promise<Run<Result>> {
    if (tools && !isFinished(run)) return this.#toolRunner(run.id, tools).follow(run, signal) as Promise<Run<Result>>;
    while (!isFinished(run)) {
      // Someone else answers its calls, and no request is held while one is pending.
      if (run.pendingCalls?.length) await pause(RECONNECT_MS, signal);
      run = await this.#hold<Result>(run.id, signal);
    }
    return run;
  }

  #toolRunner(id: string, tools: Record<string, Tool>): ToolRunner {
    return new ToolRunner(tools, {
      get: (wait, signal) => (wait ? this.#hold(id, signal) : this.get(id, { signal })),
      events: (signal) => this.stream(id, { signal }),
      answer: (callId, body, wait, signal) => {
        const held = wait && { query: { wait }, headers: { prefer: this.#prefer } };
        return this.#transport.json({ method: "POST", path: callPath(id, callId), body, signal, ...held });
      },
    });
  }

  #submit<Answer>(path: string, body: object, { idempotencyKey: key, signal }: SubmitOptions): Promise<Answer> {
    const headers = {
      prefer: this.#prefer,
      "idempotency-key": key === false ? undefined : (key ?? randomKey()),
      "idempotency-scope": key === undefined ? "retries" : undefined,
    };
    return this.#transport.json({ method: "POST", path, body, headers, signal, once: key === false });
  }

  /** One request's worth of waiting for a run. */
  #hold<Result>(id: string, signal: AbortSignal | undefined): Promise<Run<Result>> {
    const headers = { prefer: this.#prefer };
    return this.#transport.json({ method: "GET", path: `${runPath(id)}?wait=true`, headers, signal });
  }

  #finishedInOrder<Result>(id: string, known: (Run<Result> | undefined)[], { signal }: CallOptions) {
    return finishedInOrder(known, {
      page: (offset, limit) => this.batchPage<Result>(id, { offset, limit, signal }),
      hold: (runId) => this.#hold<Result>(runId, signal),
      holdMs: this.#holdMs,
    });
  }
}
