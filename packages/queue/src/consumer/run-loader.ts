import { mentionedBlockKeys } from "@fnq/compiler";
import type { LoadedRun, RunSpec } from "@fnq/engine";
import type { JsonText } from "@fnq/json";
import { blockKey } from "@fnq/protocol";
import { type Layer, reveal } from "@fnq/requests";
import { LRUCache } from "lru-cache";
import type { Keyring } from "../keyring.ts";
import type { Part } from "../keys.ts";
import type { Partition } from "../partition.ts";
import { largeBytes } from "../record.ts";
import { isSlice, itemId, itemsOf } from "../slices.ts";
import type { LeasedRun } from "./leased-run.ts";
import { blockJson, type NameEntry, whyFailed } from "./named-outputs.ts";

/** Each may be 64 KiB, and one reply must stay small. */
const OUTPUTS_AT_ONCE = 64;
const NAMES_AT_ONCE = 1000;

/** A request's fields, as they are stored. */
export type Stored = [spec: string, input: string, sealed: string];

/** The run's tenant has no room in the worker's buffers for what is being loaded. */
export class NoRoomError extends Error {}

interface LoadedRequest {
  run: LoadedRun;
  /** What it takes in memory. */
  bytes: number;
}

function reserve(run: LeasedRun, fields: string[]): void {
  const bytes = fields.reduce((sum, field) => sum + (largeBytes(field) ?? field.length), 0);
  if (!run.reserve(bytes)) throw new NoRoomError();
}

/** Turns one partition's claimed records into runs that can be executed. Room is taken before anything large is read. */
export class RunLoader {
  readonly #partition: Partition;
  readonly #keyring: Keyring;
  /** What a batch's items share. It holds secrets in the clear, so it is not kept for long. */
  readonly #batches = new LRUCache<string, Promise<LoadedRequest>>({ max: 16, ttl: 2000, ttlAutopurge: true });

  constructor(partition: Partition, keyring: Keyring) {
    this.#partition = partition;
    this.#keyring = keyring;
  }

  async load(run: LeasedRun, stored: Stored): Promise<LoadedRun> {
    const { id, head, startBy } = run;
    if (!head.batch) {
      const slice = isSlice(id) && { inputs: [], items: itemsOf(stored[1]) };
      return Object.assign(await this.#request(run, id, stored), slice, { startBy });
    }

    const shared = await this.#batch(run, head.batch);
    // Each item's copy is counted, as each is sent to an engine.
    if (!run.reserve(shared.bytes - run.bytes)) throw new NoRoomError();
    reserve(run, stored);
    const [names, input] = head.large ? await this.#values(id, stored) : stored;
    const item = JSON.parse(String(names)) as Omit<Layer, "input">;
    const { spec, inputs } = shared.run;
    const blockNames = [...spec.blockNames, ...item.blockNames];
    const paramNames = [...spec.paramNames, ...item.paramNames];
    const layers = isSlice(id) ? { items: itemsOf(String(input)) } : { inputs: [...inputs, input] };
    return { ...shared.run, spec: { ...spec, blockNames, paramNames }, ...layers, startBy };
  }

  #batch(run: LeasedRun, id: string): Promise<LoadedRequest> {
    const cached = this.#batches.get(id);
    if (cached) return cached;
    const { redis, keys } = this.#partition;
    const loading = redis.hmget(keys.batch(id), "spec", "input", "sealed").then(async (fields) => {
      if (fields.includes(null)) throw new Error("its batch ended while it was being read");
      return { run: await this.#request(run, id, fields as Stored), bytes: run.bytes };
    });
    this.#batches.set(id, loading);
    // A failure is not kept, or one error would be every later item's.
    loading.catch(() => this.#batches.delete(id));
    return loading;
  }

  /** `id` is the run's own, or its batch's. */
  async #request(run: LeasedRun, id: string, stored: Stored): Promise<LoadedRun> {
    const { tenant, head } = run;
    reserve(run, stored);
    const [spec, input, sealed] = head.large ? await this.#values(id, stored) : stored;
    const credentials = this.#keyring.open(String(sealed), tenant);
    const loaded = reveal({ tenant, spec: JSON.parse(String(spec)) as RunSpec, inputs: [input], credentials });
    if (head.workflow) await this.#addNamedOutputs(run, head.workflow, loaded);
    return loaded;
  }

  async #values(id: string, [spec, input, sealed]: Stored): Promise<[JsonText, JsonText, JsonText]> {
    return Promise.all([
      this.#value(id, "spec", spec),
      this.#value(id, "input", input),
      this.#value(id, "sealed", sealed),
    ]);
  }

  async #value(id: string, part: Part, field: string): Promise<JsonText> {
    const bytes = largeBytes(field);
    const value =
      bytes === undefined ? field : await this.#partition.readValue(this.#partition.keys.value(id, part), bytes);
    if (value === undefined) throw new Error("it ended while its input was being read");
    return value;
  }

  /** Only the outputs that the code mentions are fetched. They come first, so an entry in `blocks` wins. */
  async #addNamedOutputs(run: LeasedRun, workflow: string, { spec, inputs }: LoadedRun): Promise<void> {
    const mentioned = new Set(mentionedBlockKeys(spec.code));
    if (mentioned.size === 0) return;
    const blocks: string[] = [];
    const names: string[] = [];
    for (const entry of await this.#entries(run, workflow, [...mentioned])) {
      const isMentioned = mentioned.has(blockKey(entry.name));
      if (entry.succeeded) names.push(entry.name);
      if (!isMentioned) continue;
      if (entry.succeeded) blocks.push(`${JSON.stringify(entry.name)}:${await this.#block(run, workflow, entry)}`);
      else spec.failedBlocks = { ...spec.failedBlocks, [entry.name]: whyFailed(entry) };
    }
    if (blocks.length > 0) inputs.unshift(`{"blocks":{${blocks.join(",")}}}`);
    spec.blockNames = [...names, ...spec.blockNames];
  }

  async #entries({ id, head }: LeasedRun, workflow: string, nameKeys: string[]): Promise<Iterable<NameEntry>> {
    const { keys } = this.#partition;
    const start = [workflow, isSlice(id) ? itemId(id, 0) : id, head.batch ? keys.batch(head.batch) : keys.run(id)];
    const entries = new Map<string, NameEntry>();
    for (let at = 0; at < nameKeys.length; at += NAMES_AT_ONCE) {
      const json = await this.#partition.run<string | 0>("names", [
        ...start,
        ...nameKeys.slice(at, at + NAMES_AT_ONCE),
      ]);
      if (json === 0) throw new Error("it ended while its workflow was being read");
      for (const entry of JSON.parse(json) as NameEntry[]) entries.set(entry.id, entry);
    }
    return entries.values();
  }

  async #block(run: LeasedRun, workflow: string, { id, items }: NameEntry): Promise<string> {
    const { redis, keys } = this.#partition;
    const ids = items === undefined ? [id] : Array.from({ length: items }, (_, index) => `${id}-${index}`);
    const outputs: string[] = [];
    for (let start = 0; start < ids.length; start += OUTPUTS_AT_ONCE) {
      const some = ids.slice(start, start + OUTPUTS_AT_ONCE);
      const fields = (await redis.hmget(keys.outputs(workflow), ...some)).filter((field) => field !== null);
      if (fields.length < some.length) throw new Error("it ended while an earlier step's output was being read");
      reserve(run, fields);
      for (const [at, field] of fields.entries())
        outputs.push(String(await this.#value(some[at] ?? "", "output", field)));
    }
    return blockJson(outputs, items !== undefined);
  }
}
