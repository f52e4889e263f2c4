import { setTimeout as sleep } from "node:timers/promises";
import { Budget } from "@fnq/budget";
import { Partitions, type QueueOptions } from "../partitions.ts";
import { CallOuts } from "./call-outs.ts";
import { Gathering } from "./gathering.ts";
import { PartitionConsumer, type RunHandler } from "./partition-consumer.ts";
import { Replication } from "./replication.ts";
import { Slots } from "./slots.ts";

/** Runs that start to wait make room for more, which Redis hears of together. */
const ADVERTISE_AFTER_MS = 15;

export interface ConsumerOptions extends QueueOptions {
  /** Unique to this process. */
  workerId: string;
  concurrency: number;
  hasSandbox: boolean;
  /** The most that runs' inputs, logs and outcomes may take in this process. */
  bufferBytes: number;
  handler: RunHandler;
}

/**
 * A worker's side of the queue. BullMQ hands it the ids of runs, from every partition. Once it has claimed them the job
 * is done, and the runs are held by the worker's own lease, which any process can see to have lapsed.
 */
export class Consumer {
  readonly buffers: Budget;
  readonly #options: ConsumerOptions;
  readonly #partitions: Partitions;
  readonly #slots: Slots;
  #consumers: PartitionConsumer[] = [];
  #replication: Replication | undefined;
  #isOpen = false;
  #advertiseTimer: NodeJS.Timeout | undefined;

  constructor(options: ConsumerOptions) {
    this.buffers = new Budget(options.bufferBytes);
    this.#options = options;
    this.#partitions = new Partitions(options, "wait");
    this.#slots = new Slots(options.concurrency);
  }

  get ready(): boolean {
    return this.#isOpen && this.#partitions.ready && !this.#slots.draining;
  }

  get slotsInUse(): number {
    return this.#slots.inUse;
  }

  /** Resolves once Redis answers and runs are being taken. */
  async open(): Promise<void> {
    const partitions = this.#partitions;
    await partitions.open(this.#options.workerId, {
      line: (id, message) => this.#consumers[partitions.ofId(id)?.index ?? 0]?.receive(id, message),
    });
    const replication = (this.#replication = new Replication(partitions.all, partitions.connector));
    await replication.start();
    let claims = 0;
    const parts = {
      ...this.#options,
      slots: this.#slots,
      buffers: this.buffers,
      callOuts: new CallOuts(),
      replication,
      gathering: partitions.all.length > 1 ? new Gathering() : undefined,
      nextClaim: () => ++claims,
      roomGrew: () => this.#advertiseSoon(),
    };
    this.#consumers = partitions.all.map((partition) => new PartitionConsumer(partition, parts));
    await Promise.all(this.#consumers.map((consumer) => consumer.open()));
    this.#isOpen = true;
  }

  /** Takes no more runs, gives those that it has `timeoutMs` to finish, and hands back the rest. */
  async drain(timeoutMs: number): Promise<void> {
    this.#slots.draining = true;
    this.#slots.announceChange();
    const intakesClosed = this.#consumers.map((consumer) => consumer.startDraining());
    await Promise.race([this.#emptied(), sleep(timeoutMs, undefined, { ref: false })]);
    const left = this.#consumers.map(async (consumer, index) => {
      consumer.expelled();
      await intakesClosed[index];
      await consumer.membership.leave();
    });
    // If Redis is away, the lease lapses by itself.
    await Promise.race([Promise.allSettled(left), sleep(3000, undefined, { ref: false })]);
  }

  close(): Promise<void> {
    clearTimeout(this.#advertiseTimer);
    this.#replication?.stop();
    return this.#partitions.close();
  }

  #advertiseSoon(): void {
    this.#advertiseTimer ??= setTimeout(() => {
      this.#advertiseTimer = undefined;
      for (const { slots, membership } of this.#consumers) if (slots.isUnderstated) void membership.beat();
    }, ADVERTISE_AFTER_MS);
  }

  async #emptied(): Promise<void> {
    while (this.#slots.inUse > 0) await this.#slots.changed();
  }
}
