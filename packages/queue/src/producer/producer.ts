import { hash, randomUUID } from "node:crypto";
import type { JsonText } from "@fnq/json";
import { blockKey, LARGE_INPUT_BYTES, Refusal, runJson } from "@fnq/protocol";
import type { ParsedRequest } from "@fnq/requests";
import type { Settings } from "@fnq/settings";
import { batcher } from "../batcher.ts";
import { readInfo } from "../connection.ts";
import type { Keyring } from "../keyring.ts";
import { type Head, tenantKey, workflowKey } from "../record.ts";
import { type Argument, splitLine, Store, type StoreOptions } from "../store.ts";
import { openEvents, type StreamedEvent } from "./event-stream.ts";
import { Inbox, unavailable } from "./inbox.ts";
import { Wait } from "./wait.ts";

const IDEMPOTENT_KEEP_MS = 24 * 60 * 60 * 1000;
const STAGED_MS = 60_000;
/** Past this, a time means "never", and larger numbers would overflow Redis's expiry times. */
const FAR_FUTURE_MS = 365 * 24 * 60 * 60 * 1000;

/** Who sent a request, and the headers that go with it. */
export interface Origin {
  caller: string;
  idempotencyKey?: string;
  traceparent?: string;
}

/** An accepted request. */
export interface Ticket {
  ids: string[];
  wait: Wait;
}

export interface QueueFigures {
  queued: number;
  running: number;
  bytes: number;
  workers: number;
  slots: number;
  oldestQueuedMs: number;
}

const idsOf = (id: string, { items }: ParsedRequest): string[] => items?.map((_, index) => `${id}-${index}`) ?? [id];

/** What makes two requests the same. It is stored, so a change to it is a change of format. */
function fingerprint({ spec, input, credentials, workflow, name, retrySafe, items }: ParsedRequest): string {
  const { code, language, profile, timeoutMs, packages } = spec;
  const parts = [code, language, profile, timeoutMs, packages, String(input), credentials, workflow, name, retrySafe];
  return hash("sha256", JSON.stringify([...parts, items?.map((item) => String(item.input))]), "base64url");
}

/** The API's side of the queue. While Redis is away, each method throws an `unavailable` {@link Refusal}. */
export class Producer {
  readonly #store: Store;
  readonly #inbox: Inbox;
  readonly #keyring: Keyring;
  readonly #settings: Settings;
  /** The single runs in the next call to Redis. */
  readonly #unsent: string[] = [];
  readonly #accept: (args: Argument[]) => Promise<string>;

  constructor(options: StoreOptions, keyring: Keyring, settings: Settings) {
    this.#store = new Store(options, "fail fast");
    this.#inbox = new Inbox(this.#store);
    this.#keyring = keyring;
    this.#settings = settings;
    const limits = JSON.stringify(settings, [
      "MAX_QUEUED_RUNS",
      "MAX_QUEUED_RUNS_PER_TENANT",
      "MAX_QUEUED_BYTES",
      "MAX_QUEUED_BYTES_PER_TENANT",
    ]);
    this.#accept = batcher((args) =>
      this.#run("accept", [limits, this.#inbox.name].concat(args as string[]), this.#unsent.splice(0)),
    );
  }

  /** Resolves once Redis answers. */
  open(): Promise<void> {
    return this.#inbox.open();
  }

  get ready(): boolean {
    return this.#store.ready;
  }

  /** Stores a run or a batch, and starts to wait for it. */
  async submit(parsed: ParsedRequest, origin: Origin): Promise<Ticket> {
    const id = randomUUID();
    const ids = idsOf(id, parsed);
    const wait = new Wait(this.#inbox, origin.caller, ids);
    try {
      const first = await this.#storeRequest(id, parsed, origin, true);
      if (first === id) return { ids, wait: wait.stored() };
      wait.abandon();
      return { ids: idsOf(first, parsed), wait: this.wait(idsOf(first, parsed), origin.caller) };
    } catch (error) {
      wait.abandon();
      throw error;
    }
  }

  /** Stores a run or a batch, and gives each run as JSON: queued, unless this is a repeat. */
  async enqueue(parsed: ParsedRequest, origin: Origin): Promise<string[]> {
    const id = randomUUID();
    const first = await this.#storeRequest(id, parsed, origin, false);
    if (first !== id) return this.read(idsOf(first, parsed), origin.caller);
    const facts = { timeoutMs: parsed.spec.timeoutMs, attempts: 0, queuedMs: 0 };
    return idsOf(id, parsed).map((each) =>
      runJson({ ...facts, id: each }, { stdout: "", runMs: 0, cpuMs: 0 }, "queued"),
    );
  }

  wait(ids: string[], caller: string): Wait {
    return new Wait(this.#inbox, caller, ids).join();
  }

  async read(ids: string[], caller: string): Promise<string[]> {
    const wait = new Wait(this.#inbox, caller, ids);
    wait.cutShort();
    return (await wait.result).runs;
  }

  events(
    id: string,
    caller: string,
    lastEventId: string | undefined,
    signal: AbortSignal,
  ): Promise<AsyncGenerator<StreamedEvent>> {
    return openEvents(this.#inbox, { id, caller, lastEventId }, signal);
  }

  /** A running run ends a moment later. */
  async cancel(id: string, caller: string): Promise<void> {
    await this.#run("cancel-run", [id, tenantKey(caller)]);
  }

  /** Resolves to the number of the workflow's runs that had not ended. */
  cancelWorkflow(id: string, caller: string, tenant: string | undefined): Promise<number> {
    return this.#run("cancel-workflow", [workflowKey(tenantKey(caller, tenant), id), this.#settings.WORKFLOW_TTL_MS]);
  }

  async figures(): Promise<QueueFigures> {
    const [open = 0, running = 0, bytes = 0, workers = 0, slots = 0, oldestQueuedMs = 0] = (
      await this.#run<string[]>("figures", [])
    ).map(Number);
    return { queued: open - running, running, bytes, workers, slots, oldestQueuedMs };
  }

  /** The limit is 0 when there is none. */
  async redisMemory(): Promise<{ usedBytes: number; limitBytes: number }> {
    if (!this.ready) throw unavailable();
    const field = await readInfo(this.#store.redis, "memory");
    return { usedBytes: Number(field("used_memory")), limitBytes: Number(field("maxmemory") ?? 0) };
  }

  close(): Promise<void> {
    this.#inbox.close();
    return this.#store.close();
  }

  #run<Result>(...call: Parameters<Store["run"]>): Promise<Result> {
    return this.#orRefuse(() => this.#store.run<Result>(...call));
  }

  /** Gives an input as the script takes it. A large one is put in its place meanwhile, which joins `staging`. */
  #inputArgument(id: string, input: JsonText, staging: Promise<unknown>[]): string {
    if (input.length <= LARGE_INPUT_BYTES) return String(input);
    staging.push(this.#orRefuse(() => this.#store.redis.set(this.#store.key(`input:${id}`), input, "PX", STAGED_MS)));
    return "";
  }

  async #orRefuse<Result>(work: () => Promise<Result>): Promise<Result> {
    if (!this.ready) throw unavailable();
    try {
      return await work();
    } catch (error) {
      this.#store.failed(error);
      const isFull = (error as Error).message.includes("OOM ");
      throw isFull
        ? new Refusal("unavailable", "Redis is out of memory (maxmemory). Try again shortly.")
        : unavailable();
    }
  }

  /** Resolves to `id`, or to the id of the request that this one repeats. */
  async #storeRequest(id: string, parsed: ParsedRequest, origin: Origin, watch: boolean): Promise<string> {
    const { spec, input, credentials, workflow, items = [] } = parsed;
    const tenant = tenantKey(origin.caller, parsed.tenant);
    const request = {
      id,
      tenant,
      watch,
      timeoutMs: workflow?.timeoutMs && Math.min(workflow.timeoutMs, FAR_FUTURE_MS),
      deadline: workflow?.deadline && Math.min(Date.parse(workflow.deadline), Date.now() + FAR_FUTURE_MS),
      fingerprint: origin.idempotencyKey && fingerprint(parsed),
    };
    const head = this.#head(id, tenant, parsed, origin);
    const staging: Promise<unknown>[] = [];
    const args = [
      JSON.stringify(request),
      JSON.stringify(head),
      JSON.stringify(spec),
      this.#inputArgument(id, input, staging),
      this.#keyring.seal(credentials, tenant),
    ];
    for (const [index, { input: itemInput, ...names }] of items.entries())
      args.push(JSON.stringify(names), this.#inputArgument(`${id}-${index}`, itemInput, staging));
    if (staging.length > 0) await Promise.all(staging);

    if (!parsed.items) this.#unsent.push(id);
    const [answer, detail] = splitLine(await this.#accept(args));
    if (answer === "conflict")
      throw new Refusal("idempotency_conflict", "This Idempotency-Key was used for a different request.");
    if (answer === "lost") throw unavailable();
    if (answer === "full") throw new Refusal("queue_full", `The queue is full (${detail}). Try again shortly.`);
    return answer === "repeat" ? detail : id;
  }

  #head(
    id: string,
    tenant: string,
    { spec, ttlMs, retrySafe, workflow, name, items }: ParsedRequest,
    origin: Origin,
  ): Head {
    const { RESULT_TTL_MS, WORKFLOW_TTL_MS, MAX_BATCH_RESULT_BYTES } = this.#settings;
    const { idempotencyKey, traceparent } = origin;
    return {
      profile: spec.profile,
      timeoutMs: spec.timeoutMs,
      ttlMs: Math.min(ttlMs, FAR_FUTURE_MS),
      keepMs: idempotencyKey ? Math.max(IDEMPOTENT_KEEP_MS, RESULT_TTL_MS) : RESULT_TTL_MS,
      retrySafe,
      traceparent,
      idempotency: idempotencyKey && `${tenant}/${hash("sha256", idempotencyKey, "base64url")}`,
      ...(workflow && { workflow: workflowKey(tenant, workflow.id), workflowTtlMs: WORKFLOW_TTL_MS }),
      ...(name !== undefined && { name, nameKey: blockKey(name) }),
      ...(items && { batch: id, items: items.length, maxResultBytes: MAX_BATCH_RESULT_BYTES }),
    };
  }
}
