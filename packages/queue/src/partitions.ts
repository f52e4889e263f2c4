import { hash, randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { Cluster } from "ioredis";
import { type DeploymentOptions, joinDeployment } from "./deployment.ts";
import { Keys } from "./keys.ts";
import { Partition } from "./partition.ts";
import type { QueueObserver } from "./record.ts";
import type { RedisTarget } from "./redis/address.ts";
import { type Client, Connector, type RetryMode, whenReady } from "./redis/connector.ts";
import { asStartError, checkServer } from "./redis/server-checks.ts";
import { type InboxListener, subscribe } from "./redis/subscriber.ts";

export interface QueueOptions extends DeploymentOptions {
  target: RedisTarget;
  observer: QueueObserver;
}

/** One role's connections to Redis, and the partitions that it finds there. */
export class Partitions {
  readonly connector: Connector;
  readonly #options: QueueOptions;
  readonly #mode: RetryMode;
  #all: Partition[] = [];
  #wasConnected: boolean | undefined;
  #closed = false;

  constructor(options: QueueOptions, mode: RetryMode) {
    this.connector = new Connector(options.target);
    this.#options = options;
    this.#mode = mode;
  }

  /** Empty until it is open. */
  get all(): readonly Partition[] {
    return this.#all;
  }

  /** Some tenants can be served. A process that waited for all of them would make one shard's outage everyone's. */
  get ready(): boolean {
    return this.#all.some(({ ready }) => ready);
  }

  /** This mapping is part of the stored format. */
  ofTenant(tenant: string): Partition | undefined {
    const count = this.#all.length;
    return this.#all[count > 1 ? hash("sha256", tenant, "buffer").readUInt32BE() % count : 0];
  }

  /** The partition of a run or a batch. Any text is in some partition, where it is simply not found. */
  ofId(id: string): Partition | undefined {
    return this.#all[Math.abs(parseInt(id.slice(0, 4), 16) || 0) % this.#all.length];
  }

  /** A random UUID whose first four digits, modulo the number of partitions, are this one's index. */
  newId({ index }: Partition): string {
    const [id, count] = [randomUUID(), this.#all.length];
    if (count === 1) return id;
    const start = (parseInt(id.slice(0, 4), 16) % Math.floor(0x10000 / count)) * count + index;
    return start.toString(16).padStart(4, "0") + id.slice(4);
  }

  /** Resolves once every partition answers. `listener` gets what scripts send to `inbox`. */
  async open(inbox: string, listener: InboxListener): Promise<void> {
    await this.#untilDone(() => this.connector.discover((error) => this.#report(error)));
    const redis = this.connector.connect(this.#mode);
    const subscriber = this.connector.connect("wait", { isSubscriber: true });
    await Promise.all([whenReady(redis), whenReady(subscriber)]);

    const count = await this.#untilDone(async () => {
      if (redis instanceof Cluster) await Promise.all(redis.nodes("master").map(checkServer));
      return joinDeployment(redis, this.#options);
    });
    // Each of BullMQ's queues and workers listens to the connection.
    redis.setMaxListeners(20 + 10 * count);
    const all = Array.from({ length: count }, (_, index) => this.#partition(redis, index, count));
    const channels = all.map(({ keys }) => keys.inbox(inbox));
    await this.#untilDone(() => subscribe(subscriber, channels, listener));
    await this.#untilDone(() => Promise.all(all.map((partition) => partition.sweep())));
    this.#all = all;
    this.#watch(redis, subscriber);
  }

  async close(): Promise<void> {
    this.#closed = true;
    // The jobs for runs that were just handed back are still on their way.
    const flushed = this.#all.map(async (partition) => {
      partition.close();
      if (partition.ready) for (let trip = 0; trip < 2; trip++) await partition.redis.exists(partition.keys.tag);
    });
    await Promise.race([Promise.allSettled(flushed), sleep(1000, undefined, { ref: false })]);
    this.connector.disconnectAll();
  }

  #partition(redis: Client, index: number, count: number): Partition {
    const { namespace, observer } = this.#options;
    return new Partition({
      index,
      keys: new Keys(namespace, index, count),
      redis,
      mode: this.#mode,
      observer: { ...observer, error: (error) => this.#closed || observer.error?.(error) },
      reachabilityChanged: (error) => this.#report(error),
    });
  }

  #watch(redis: Client, subscriber: Client): void {
    this.#report();
    redis.on("error", (error: Error) => this.#report(error));
    redis.on("reconnecting", () => this.#report());
    redis.on("ready", () => {
      // It gets no error from a server that has been demoted or has gone silent, and would stay there.
      if (subscriber.status === "ready") subscriber.disconnect(true);
      for (const partition of this.#all) partition.sweepSoon();
      this.#report();
    });
  }

  #report(error?: Error): void {
    const isConnected = this.#all.length > 0 && this.#all.every(({ ready }) => ready);
    if (isConnected !== this.#wasConnected && !this.#closed)
      this.#options.observer.connection?.((this.#wasConnected = isConnected), error);
  }

  /** Tries for as long as Redis is merely away. Throws a `StartError` when trying again would not help. */
  async #untilDone<Result>(step: () => Promise<Result>): Promise<Result> {
    for (;;) {
      try {
        return await step();
      } catch (error) {
        const fatal = this.#closed ? error : asStartError(error);
        if (fatal) throw fatal;
        this.#report(error as Error);
        await sleep(500);
      }
    }
  }
}
