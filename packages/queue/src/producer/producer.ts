import { Budget } from "@fnq/budget";
import { type Batch, MiB, type Usage } from "@fnq/protocol";
import type { ParsedRequest } from "@fnq/requests";
import type { Settings } from "@fnq/settings";
import type { ToolReply } from "../consumer/tool-calls.ts";
import { Partitions, type QueueOptions } from "../partitions.ts";
import { tenantKey, workflowKey } from "../record.ts";
import { Admission, type Admitted, type Arrival, type Origin } from "./admission.ts";
import { BatchWait } from "./batch-wait.ts";
import { cancelBatch, readBatch, readItems, waitForBatch } from "./batches.ts";
import { type EventsWanted, openEvents, type StreamedEvent } from "./event-stream.ts";
import { type QueueFigures, readFigures } from "./figures.ts";
import { type HistoryFilter, listRuns, readFeed } from "./history.ts";
import { Inbox } from "./inbox.ts";
import { Receipts } from "./receipts.ts";
import { RedisMemory, type ServerMemory } from "./redis-memory.ts";
import { expired, notFound, orRefuse, unavailable } from "./refusals.ts";
import { queuedItems, queuedRun, type RunView } from "./run-view.ts";
import { RunWait } from "./run-wait.ts";
import { programOf, SliceMaker } from "./slice-maker.ts";
import { answerCall } from "./tool-answers.ts";
import { readUsage, type UsageFilter } from "./usage.ts";

/** For the outcomes of batches whose callers are waiting for the rest. */
const BATCH_OUTCOME_BYTES = 64 * MiB;

/** A request with the id that it will have, unless it turns out to be a repeat. */
interface Placed {
  arrival: Arrival;
  admit(arrival: Arrival): Promise<Admitted>;
}

/**
 * The API's side of the queue. Whatever reads or changes a run takes the caller, and finds only that caller's.
 * While the partition concerned is away, each method throws an `unavailable` refusal.
 */
export class Producer {
  readonly #partitions: Partitions;
  readonly #inbox: Inbox;
  readonly #receipts: Receipts;
  readonly #memory: RedisMemory;
  readonly #options: QueueOptions;
  readonly #settings: Settings;
  readonly #batchOutcomes = new Budget(BATCH_OUTCOME_BYTES);
  readonly #slices = new SliceMaker();
  #admissions: Admission[] = [];

  constructor(options: QueueOptions, settings: Settings) {
    this.#partitions = new Partitions(options, "fail fast");
    this.#inbox = new Inbox(this.#partitions);
    this.#receipts = new Receipts(this.#partitions);
    this.#memory = new RedisMemory(this.#partitions, settings);
    this.#options = options;
    this.#settings = settings;
  }

  /** Resolves once Redis answers. */
  async open(): Promise<void> {
    await this.#inbox.open();
    await this.#memory.start();
    const { keyring } = this.#options;
    const parts = { inbox: this.#inbox.name, keyring, settings: this.#settings, memory: this.#memory };
    this.#admissions = this.#partitions.all.map((partition) => new Admission(partition, parts));
  }

  get ready(): boolean {
    return this.#admissions.length > 0 && this.#partitions.ready;
  }

  close(): Promise<void> {
    this.#receipts.flush();
    this.#inbox.close();
    this.#memory.stop();
    return this.#partitions.close();
  }

  /** Stores a run, and starts to wait for it. */
  async submit(parsed: ParsedRequest, origin: Origin): Promise<RunWait> {
    const { arrival, admit } = this.#place(parsed, origin, true);
    const program = programOf(arrival);
    const { id, admitted } = this.#slices.add(arrival, program, admit);
    const wait = new RunWait(this.#inbox, origin.caller, id);
    if (program) this.#slices.learnFrom(program, wait.result);
    const repeats = await this.#repeatsOf(admitted, wait);
    return repeats ? new RunWait(this.#inbox, origin.caller, repeats, expired).join() : wait.stored();
  }

  /** Stores a run, and gives it: queued, unless this is a repeat. */
  async enqueue(parsed: ParsedRequest, origin: Origin): Promise<RunView> {
    const { arrival, admit } = this.#place(parsed, origin, false);
    const admitted = await admit(arrival);
    if (!("repeats" in admitted)) return queuedRun(arrival.id, arrival.tenant, admitted);
    return (await this.#inbox.read(origin.caller, admitted.repeats)) ?? Promise.reject(expired(admitted.repeats));
  }

  /** Stores a batch, and starts to wait for it. */
  async submitBatch(parsed: ParsedRequest, origin: Origin): Promise<BatchWait> {
    const { arrival, admit } = this.#place(parsed, origin, true);
    const wait = this.#batchWait(origin.caller, arrival.id, parsed);
    const repeats = await this.#repeatsOf(admit(arrival), wait);
    return repeats ? this.#joinBatch(origin.caller, repeats, parsed) : wait.stored();
  }

  /** Stores a batch, and gives its runs: queued, unless this is a repeat. */
  async enqueueBatch(
    parsed: ParsedRequest,
    origin: Origin,
  ): Promise<{ id: string; runs: AsyncIterable<RunView[]> | Iterable<RunView[]> }> {
    const { arrival, admit } = this.#place(parsed, origin, false);
    const { id, tenant } = arrival;
    const [admitted, total] = [await admit(arrival), parsed.items?.length ?? 0];
    if (!("repeats" in admitted)) return { id, runs: queuedItems(id, tenant, admitted, total) };
    (await this.#joinBatch(origin.caller, admitted.repeats, parsed)).abandon();
    return { id: admitted.repeats, runs: readItems(this.#inbox, origin.caller, admitted.repeats, [0, total]) };
  }

  async read(caller: string, id: string): Promise<RunView> {
    return (await this.#inbox.read(caller, id)) ?? Promise.reject(notFound(id));
  }

  wait(caller: string, id: string): RunWait {
    return new RunWait(this.#inbox, caller, id).join();
  }

  /** The whole of the run has been sent to its caller. If it has ended, Redis need not keep it for its whole time. */
  received(run: RunView): void {
    this.#receipts.add(run);
  }

  events(wanted: EventsWanted): Promise<AsyncGenerator<StreamedEvent>> {
    return openEvents(this.#inbox, wanted);
  }

  answerCall(caller: string, id: string, callId: string, reply: ToolReply): Promise<void> {
    return answerCall(this.#partitions, { caller, id, callId }, reply);
  }

  /** A running run ends a moment later. */
  async cancel(caller: string, id: string): Promise<void> {
    await orRefuse(this.#partitions.ofId(id), (partition) => partition.run("cancel-run", [caller, id]));
  }

  /** Resolves to the number of the workflow's runs that had not ended. */
  cancelWorkflow(caller: string, tenant: string | undefined, id: string): Promise<number> {
    const key = tenantKey(caller, tenant);
    const args = [workflowKey(key, id), this.#settings.WORKFLOW_TTL_MS];
    return orRefuse(this.#partitions.ofTenant(key), (partition) => partition.run("cancel-workflow", args));
  }

  /** With `until`, it waits for the batch to finish, or for that to abort. */
  batch(caller: string, id: string, until?: AbortSignal): Promise<Batch> {
    return until ? waitForBatch(this.#inbox, caller, id, until) : readBatch(this.#inbox, caller, id);
  }

  async batchRuns(caller: string, id: string, offset: number, limit: number): Promise<AsyncIterable<RunView[]>> {
    const { total } = await this.batch(caller, id);
    return readItems(this.#inbox, caller, id, [offset, Math.min(offset + limit, total)]);
  }

  cancelBatch(caller: string, id: string): Promise<void> {
    return cancelBatch(this.#inbox, caller, id);
  }

  list(caller: string, filter: HistoryFilter, page: { limit: number; before?: string }): ReturnType<typeof listRuns> {
    return listRuns(this.#partitions, caller, filter, page);
  }

  feed(caller: string, page: { limit: number; after?: string }): ReturnType<typeof readFeed> {
    return readFeed(this.#partitions, caller, page);
  }

  usage(caller: string, filter: UsageFilter): AsyncGenerator<Usage[]> {
    return readUsage(this.#partitions, caller, filter);
  }

  figures(): Promise<QueueFigures> {
    return readFigures(this.#partitions);
  }

  redisMemory(): Promise<ServerMemory[]> {
    return this.#memory.read();
  }

  #place(parsed: ParsedRequest, origin: Origin, watch: boolean): Placed {
    const tenant = tenantKey(origin.caller, parsed.tenant);
    const partition = this.#partitions.ofTenant(tenant);
    const admission = partition?.ready && this.#admissions[partition.index];
    if (!admission) throw unavailable();
    const arrival = { id: this.#partitions.newId(partition), tenant, parsed, origin, watch };
    return { arrival, admit: (each) => admission.admit(each) };
  }

  /** Resolves to the id of the request that this one repeats, if it does. The wait then ends, as it does on a refusal. */
  async #repeatsOf(admitting: Promise<Admitted>, wait: { abandon(): void }): Promise<string | undefined> {
    const admitted = await admitting.catch((error: unknown) => {
      wait.abandon();
      throw error;
    });
    if (!("repeats" in admitted)) return undefined;
    wait.abandon();
    return admitted.repeats;
  }

  #batchWait(caller: string, id: string, { items = [] }: ParsedRequest): BatchWait {
    return new BatchWait(this.#inbox, caller, id, items.length, this.#batchOutcomes);
  }

  #joinBatch(caller: string, id: string, parsed: ParsedRequest): Promise<BatchWait> {
    const wait = this.#batchWait(caller, id, parsed);
    return wait.join().catch((error: unknown) => {
      wait.abandon();
      throw error;
    });
  }
}
