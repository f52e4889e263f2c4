import type { RunSpec, LoadedRun } from "@fnq/engine";
import { blockKey } from "@fnq/protocol";
import type { Layer } from "@fnq/requests";
import { reveal } from "@fnq/requests";
import { LRUCache } from "lru-cache";
import type { Keyring } from "../keyring.ts";
import type { Head } from "../record.ts";
import type { Store } from "../store.ts";

/** A request as it is stored. */
export type Stored = [spec: string, input: string, sealed: string, named: string];

/** What a name stood for when a run was accepted. */
interface NamedOutput {
  name: string;
  id: string;
  items?: number;
  succeeded: boolean;
}

/** A named run's result and stdout, each as JSON text, which holds no line break. An absent result is empty. */
export const encodeOutput = (result: string | undefined, stdout: string): string =>
  `${result ?? ""}\n${JSON.stringify(stdout)}`;

function blockJson(outputs: string[], isBatch: boolean): string {
  const parts = outputs.map((output) => [
    output.slice(0, output.lastIndexOf("\n")),
    output.slice(output.lastIndexOf("\n") + 2, -1),
  ]);
  const result = isBatch ? `[${parts.map(([json]) => json || "null").join(",")}]` : parts[0]?.[0];
  return `{${result ? `"result":${result},` : ""}"stdout":"${parts.map(([, stdout]) => stdout).join("")}"}`;
}

/** Turns claimed records into tasks. */
export class RunLoader {
  readonly #store: Store;
  readonly #keyring: Keyring;
  /** What a batch's items share. It holds secrets in the clear, so it is not kept for long. */
  readonly #batches = new LRUCache<string, Promise<LoadedRun>>({ max: 16, ttl: 2000, ttlAutopurge: true });

  constructor(store: Store, keyring: Keyring) {
    this.#store = store;
    this.#keyring = keyring;
  }

  async load(id: string, tenant: string, head: Head, stored: Stored): Promise<LoadedRun> {
    if (!head.batch) return this.#fromRequest(id, tenant, head, stored);
    const shared = await this.#batch(head.batch, tenant, head);
    const item = JSON.parse(stored[0]) as Omit<Layer, "input">;
    const blockNames = [...shared.spec.blockNames, ...item.blockNames];
    const paramNames = [...shared.spec.paramNames, ...item.paramNames];
    const inputs = [...shared.inputs, stored[1] || (await this.#largeInput(id))];
    return { ...shared, spec: { ...shared.spec, blockNames, paramNames }, inputs };
  }

  async #largeInput(id: string): Promise<Buffer> {
    const input = await this.#store.redis.getBuffer(this.#store.key(`input:${id}`));
    if (input === null) throw new Error("it ended while its input was being read");
    return input;
  }

  #batch(id: string, tenant: string, head: Head): Promise<LoadedRun> {
    const shared =
      this.#batches.get(id) ??
      this.#store.redis
        .hmget(this.#store.key(`batch:${id}`), "spec", "input", "sealed", "named")
        .then((stored) => this.#fromRequest(id, tenant, head, stored as Stored));
    this.#batches.set(id, shared);
    return shared;
  }

  async #fromRequest(
    id: string,
    tenant: string,
    head: Head,
    [specText, input, sealed, named]: Stored,
  ): Promise<LoadedRun> {
    const given = JSON.parse(specText) as RunSpec;
    const inputs = [input || (await this.#largeInput(id))];
    const loaded = reveal({ tenant, spec: given, inputs, credentials: this.#keyring.open(sealed, tenant) });
    const { spec } = loaded;
    const outputs = named ? (JSON.parse(named) as NamedOutput[]).filter(({ succeeded }) => succeeded) : [];
    if (outputs.length === 0) return loaded;

    // Only the outputs whose names occur in the code are fetched. They come first, so an entry in `blocks` wins.
    const code = blockKey(spec.code);
    const mentioned = outputs.filter(({ name }) => code.includes(blockKey(name)));
    const blocks = await Promise.all(mentioned.map((output) => this.#block(head.workflow ?? "", output)));
    loaded.inputs.unshift(`{"blocks":{${blocks.join(",")}}}`);
    spec.blockNames.unshift(...outputs.map(({ name }) => name));
    return loaded;
  }

  async #block(workflow: string, { name, id, items }: NamedOutput): Promise<string> {
    const ids = items === undefined ? [id] : Array.from({ length: items }, (_, index) => `${id}-${index}`);
    const outputs =
      ids.length === 0 ? [] : await this.#store.redis.hmget(this.#store.key(`workflow-outputs:${workflow}`), ...ids);
    return `${JSON.stringify(name)}:${blockJson(outputs as string[], items !== undefined)}`;
  }
}
