// Answers one run's tool calls until it ends.
//
// Any request that waits for a run comes back as soon as a call is pending, and so does an answer that is sent with
// `wait`. A chain of calls therefore costs one request for each. But while a tool is working its call is still pending,
// so no request can wait. A tool that takes more than a moment opens the run's event stream, to hear of further calls
// and of the run's end. The stream also replays calls that were answered long ago, perhaps by another process, so it is
// only a reason to look: a tool runs only for a call that is in `pendingCalls`.
import type { Run, ToolCall } from "@fnq/protocol/answers";
import { RefusedError } from "./errors.ts";
import { isFinished } from "./finished-runs.ts";
import { pause } from "./transport.ts";

export interface ToolContext {
  /** Fires when the run has ended, or the client has stopped following it. */
  signal: AbortSignal;
  runId: string;
  /** Unique within the run. */
  callId: string;
}

/** What it returns is sent as JSON. What it throws is thrown in the run's code, with the same message. */
export type Tool = {
  // As a method, it may declare the input that it expects. The run's code can send anything.
  call(input: unknown, context: ToolContext): unknown;
}["call"];

/** The requests about one run. */
export interface RunLink {
  get(wait: boolean, signal: AbortSignal): Promise<Run>;
  answer(callId: string, json: string, wait: boolean, signal: AbortSignal): Promise<Run>;
  events(signal: AbortSignal): AsyncIterable<{ type: string; id?: string; run?: Run }>;
}

interface Answer {
  json: string;
  /** The number of the last request that had been made when this one came back. Infinity while it is on its way. */
  sentBy: number;
}

const STREAM_AFTER_MS = 20;
const RESEND_AFTER_MS = 250;

const messageOf = (thrown: unknown): string => String((thrown as Error | undefined)?.message ?? thrown);
const errorJson = (message: string): string => JSON.stringify({ error: { message } });

export class ToolRunner {
  readonly #tools: Record<string, Tool>;
  readonly #link: RunLink;
  readonly #ended = new AbortController();
  readonly #working = new Set<string>();
  /** Kept to the end, as a call is shown again if Redis loses its answer in a failover. */
  readonly #answers = new Map<string, Answer>();
  #lastRequest = 0;
  #openRequests = 0;
  #streamTimer: ReturnType<typeof setTimeout> | undefined;
  #isStreaming = false;
  #looking: "no" | "once" | "again" = "no";
  #resolve: (run: Run) => void = () => {};
  #reject: (reason: unknown) => void = () => {};

  constructor(tools: Record<string, Tool>, link: RunLink) {
    this.#tools = tools;
    this.#link = link;
  }

  /** Starts from the run as it was last seen, and resolves to it once it has finished. */
  async follow(run: Run, signal: AbortSignal | undefined): Promise<Run> {
    signal?.throwIfAborted();
    const abort = (): void => this.#reject(signal?.reason);
    signal?.addEventListener("abort", abort);
    try {
      return await new Promise((resolve, reject) => {
        [this.#resolve, this.#reject] = [resolve, reject];
        this.#see(run, 0);
      });
    } finally {
      signal?.removeEventListener("abort", abort);
      clearTimeout(this.#streamTimer);
      this.#ended.abort(signal?.reason);
    }
  }

  /** `request` is the number of the one that gave this view. A view from before an answer was stored is out of date. */
  #see(run: Run | undefined, request: number): void {
    if (this.#ended.signal.aborted) return;
    if (run && isFinished(run)) return this.#resolve(run);
    for (const call of run?.pendingCalls ?? []) {
      const answer = this.#answers.get(call.id);
      if (answer && answer.sentBy < request) this.#send(call, answer.json, RESEND_AFTER_MS);
      else if (run && !answer && !this.#working.has(call.id)) void this.#runTool(run.id, call);
    }
    if (this.#working.size === 0 && this.#openRequests === 0) this.#request((signal) => this.#link.get(true, signal));
  }

  #request(make: (signal: AbortSignal) => Promise<Run | undefined>): void {
    const request = ++this.#lastRequest;
    this.#openRequests++;
    make(this.#ended.signal).then((run) => {
      this.#openRequests--;
      this.#see(run, request);
    }, this.#reject);
  }

  async #runTool(runId: string, call: ToolCall): Promise<void> {
    const { id: callId, name, input } = call;
    const { signal } = this.#ended;
    this.#working.add(callId);
    if (!this.#isStreaming) this.#streamTimer ??= setTimeout(() => this.#listen().catch(this.#reject), STREAM_AFTER_MS);
    let json: string;
    try {
      const tool = Object.hasOwn(this.#tools, name) ? this.#tools[name] : undefined;
      if (!tool) throw new Error(`The caller has no function for the tool "${name}".`);
      json = `{"result":${JSON.stringify(await tool.call(this.#tools, input, { signal, runId, callId })) ?? "null"}}`;
    } catch (thrown) {
      json = errorJson(messageOf(thrown));
    }
    this.#working.delete(callId);
    if (this.#working.size === 0) this.#streamTimer = void clearTimeout(this.#streamTimer);
    if (!signal.aborted) this.#send(call, json, 0);
  }

  #send({ id, name }: ToolCall, json: string, afterMs: number): void {
    const answer = { json, sentBy: Infinity };
    this.#answers.set(id, answer);
    this.#request(async (signal) => {
      if (afterMs > 0) await pause(afterMs, signal);
      const post = (): Promise<Run> => this.#link.answer(id, answer.json, this.#working.size === 0, signal);
      try {
        return await post();
      } catch (error) {
        if (!(error instanceof RefusedError)) throw error;
        // The call is over, or there is no room for its answer yet. The next view of the run shows which.
        if (error.code === "not_found" || error.code === "queue_full") return undefined;
        if (error.code !== "too_large" && error.code !== "invalid_request") throw error;
        // Otherwise the code would wait for its timeout.
        answer.json = errorJson(`The answer of the tool "${name}" was refused. ${error.message}`);
        return await post();
      } finally {
        answer.sentBy = this.#lastRequest;
      }
    });
  }

  async #listen(): Promise<void> {
    this.#isStreaming = true;
    for await (const { type, id = "", run } of this.#link.events(this.#ended.signal)) {
      if (run) return this.#resolve(run);
      if (type === "call" && !this.#working.has(id)) this.#look();
    }
  }

  /** However many events ask for a look at the run, only one is on its way, and one more follows it. */
  #look(): void {
    if (this.#looking !== "no") return void (this.#looking = "again");
    this.#looking = "once";
    this.#request(async (signal) => {
      const run = await this.#link.get(false, signal);
      const isStale = this.#looking === "again";
      this.#looking = "no";
      if (isStale) this.#look();
      return run;
    });
  }
}
