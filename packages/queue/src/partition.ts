import { MiB } from "@fnq/protocol";
import { Jobs } from "./bullmq/jobs.ts";
import type { Keys } from "./keys.ts";
import { errorFor, type Head, type QueueObserver, type Reason } from "./record.ts";
import { type Client, primaryOf, type RetryMode } from "./redis/connector.ts";
import { type Argument, callScript, type Script } from "./redis/scripts.ts";
import { Sweeper, type Swept } from "./sweeper.ts";

/** Redis answers one client at a time, so a large value is read in pieces, between other commands. */
const PIECE_BYTES = 2 * MiB;
/** As in lua/lib/memory.lua. */
const STAGED_MS = 60_000;

/** What `respond` in lua/lib/base.lua gives. */
export type ScriptReply<Result> = [
  result: Result,
  dispatched: string[],
  incidents: [id: string, what: Reason | "repeated", tenant: string, head: string][],
  nextDueMs: number,
  state: [readyTenants: number, open: number, bytes: number] | [],
];

export interface PartitionOptions {
  index: number;
  keys: Keys;
  redis: Client;
  mode: RetryMode;
  observer: QueueObserver;
  /** It has stopped answering, or started again. */
  reachabilityChanged(error?: Error): void;
}

/**
 * One queue, with its own keys and its own BullMQ queue, in one slot of a cluster. A tenant belongs to one partition,
 * so all that concerns it is atomic. This runs the partition's scripts, and does what their replies ask for.
 */
export class Partition implements Swept {
  readonly index: number;
  readonly keys: Keys;
  readonly redis: Client;
  readonly jobs: Jobs;
  /** As the last script that read them saw them. `hungry` means that runs are waiting only for a slot. */
  readonly state = { hungry: false, open: 0, bytes: 0 };
  readonly #options: PartitionOptions;
  readonly #sweeper = new Sweeper(this);
  /** The ways to fail the commands that are out, if they are to fail fast. */
  readonly #unanswered = new Set<(error: Error) => void>();
  #answering = true;
  #dispatchesAsExpected = false;

  constructor(options: PartitionOptions) {
    ({ index: this.index, keys: this.keys, redis: this.redis } = options);
    this.#options = options;
    this.jobs = new Jobs(this.redis, this.keys.tag, (error) => this.failed(error));
  }

  get ready(): boolean {
    return this.#answering && this.redis.status === "ready";
  }

  /**
   * `expected` are new runs, which the script dispatches if slots are free. If it did so last time, their job is sent
   * straight after the script, without waiting for its reply, which saves a round trip. If the guess is wrong, the
   * worker finds nothing to claim, and the runs get another job in their turn.
   */
  async run<Result>(script: Script, args: Argument[], expected: string[] = []): Promise<Result> {
    const sent = callScript<Promise<ScriptReply<Result>>>(this.redis, script, this.keys.declared, args);
    const added = this.#dispatchesAsExpected ? expected : [];
    this.jobs.add(added);
    const reply = await this.answer(sent);
    if (expected.length > 0) this.#dispatchesAsExpected = reply[1].length >= expected.length;
    return this.handle(reply, added);
  }

  /** Waits for a command. ioredis would go on trying a shard that is away, so to fail fast it is given up with the partition. */
  answer<Result>(command: Promise<Result>): Promise<Result> {
    if (this.#options.mode === "wait") return command;
    return new Promise((resolve, reject) => {
      this.#unanswered.add(reject);
      command.then(resolve, reject).then(() => this.#unanswered.delete(reject));
    });
  }

  /** `added` are runs whose job has been added already. */
  handle<Result>([result, dispatched, incidents, nextDueMs, state]: ScriptReply<Result>, added: string[] = []): Result {
    this.#setAnswering(true);
    this.#sweeper.sweepWithin(nextDueMs);
    if (state.length === 3) Object.assign(this.state, { hungry: state[0] > 0, open: state[1], bytes: state[2] });
    const hasJob = new Set(added);
    this.jobs.add(dispatched.filter((id) => !hasJob.has(id)));
    for (const [id, what, tenant, headText] of incidents) {
      const head = JSON.parse(headText) as Head;
      const error = what === "repeated" ? undefined : errorFor(what, head);
      const heldBack = what === "concurrency" || what === "uncollected";
      this.#options.observer.incident?.({ id, tenant, head, error, heldBack });
    }
    return result;
  }

  /** Reads `bytes` of a string, from `start`. Resolves to nothing if it has been deleted. */
  async readValue(key: string, bytes: number, start = 0): Promise<Buffer | undefined> {
    const read = (at: number): Promise<Buffer> =>
      this.answer(this.redis.getrangeBuffer(key, start + at, start + Math.min(at + PIECE_BYTES, bytes) - 1));
    let value = await read(0);
    let filled = value.length;
    if (filled === PIECE_BYTES && bytes > filled) value = Buffer.concat([value], bytes);
    for (let at = PIECE_BYTES; at < bytes && filled === at; at += PIECE_BYTES)
      filled += (await read(at)).copy(value, at);
    return filled === bytes ? value : undefined;
  }

  /** Writes a large value for which room has been reserved. It lapses unless a script takes it up. */
  async stageValue(key: string, value: string | Buffer): Promise<void> {
    await this.answer(this.redis.set(key, value, "PX", STAGED_MS));
  }

  /** For work that nobody awaits. While Redis is away its failure is no news. */
  failed(error: unknown): void {
    if (this.ready) this.#options.observer.error?.(error);
  }

  sweep(): Promise<unknown> {
    return this.run("sweep", []);
  }

  sweepSoon(): void {
    this.#sweeper.sweepWithin(0);
  }

  sweepFailed(error: unknown): void {
    this.#setAnswering(false, error as Error);
  }

  silent(): void {
    const error = new Error("Redis has stopped answering");
    this.#setAnswering(false, error);
    primaryOf(this.redis, this.keys.slot)?.stream?.destroy(error);
  }

  close(): void {
    this.#sweeper.stop();
  }

  #setAnswering(answering: boolean, error?: Error): void {
    if (answering === this.#answering) return;
    this.#answering = answering;
    if (error) for (const reject of this.#unanswered) reject(error);
    this.#options.reachabilityChanged(error);
  }
}
