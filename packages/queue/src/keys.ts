// The names of the keys that TypeScript touches. lua/lib/keys.lua names those of the scripts, and
// docs/stored-format.md says what each holds.
import { Command } from "ioredis";

const CLUSTER_SLOTS = 16_384;

/** The parts of a run that get a key of their own when they are large. */
export type Part = "spec" | "input" | "sealed" | "outcome" | "output";

const slotOf = (key: string): number => Number(new Command("get", [key]).getSlot());

/**
 * A cluster gives each shard a range of slots, and a hash tag picks a slot at random, so a few partitions would often
 * land unevenly. Partition `index` therefore takes the first tag whose slot is in the middle of its own even share.
 */
function hashTag(namespace: string, index: number, count: number): string {
  if (count === 1) return `{${namespace}}`;
  for (let suffix = 0; ; suffix++) {
    const tag = `{${namespace}:${index}:${suffix}}`;
    if (Math.abs((slotOf(tag) / CLUSTER_SLOTS) * count - (index + 0.5)) < 0.1) return tag;
  }
}

/** The keys of one partition, which all share a hash tag. */
export class Keys {
  readonly tag: string;
  readonly slot: number;
  readonly prefix: string;
  /**
   * What every script declares as its keys. A script finds its real keys as it goes, so it must never run while they
   * are split between two shards. Neither of these two exists, and a cluster refuses a command on several missing keys
   * with TRYAGAIN for as long as their slot is moving.
   */
  readonly declared: [string, string];

  constructor(namespace: string, index = 0, count = 1) {
    this.tag = hashTag(namespace, index, count);
    this.slot = slotOf(this.tag);
    this.prefix = `${this.tag}:`;
    this.declared = [this.prefix, this.tag];
  }

  run = (id: string): string => `${this.prefix}run:${id}`;
  batch = (id: string): string => `${this.prefix}batch:${id}`;
  value = (id: string, part: Part): string => `${this.prefix}value:${id}:${part}`;
  /** Where a worker writes a large outcome or output, until the script that ends the run moves it. */
  staged = (id: string, part: Part, lease: string): string => `${this.value(id, part)}:${lease}`;
  events = (id: string): string => `${this.prefix}events:${id}`;
  calls = (id: string): string => `${this.prefix}calls:${id}`;
  idempotency = (name: string): string => `${this.prefix}idempotency:${name}`;
  outputs = (workflow: string): string => `${this.prefix}workflow-outputs:${workflow}`;
  summaries = (): string => `${this.prefix}summaries`;
  usage = (caller: string, day: number): string => `${this.prefix}usage:${caller}:${day}`;
  /** A channel. */
  inbox = (name: string): string => `${this.prefix}inbox:${name}`;
}
