import { StartError } from "@fnq/settings/start-error";
import { Cluster, type ClusterOptions, Redis, type RedisOptions } from "ioredis";
import { addressOptions, type RedisTarget } from "./address.ts";
import { loadScripts } from "./scripts.ts";
import { asStartError, checkServer } from "./server-checks.ts";

export type Client = Redis | Cluster;

/**
 * A caller should hear at once that Redis is away, so the API's commands fail fast. A worker holds
 * outcomes that must not be lost, so its commands wait, and are sent again after a cut.
 */
export type RetryMode = "fail fast" | "wait";

interface ConnectOptions {
  isSubscriber?: boolean;
  /** The connection is made anew if a command has had no answer for this long. */
  timeoutMs?: number;
}

/** What a primary answers once a failover has made it a replica, while it keeps its old connections open. */
const DEMOTED = /^(?:READONLY|MASTERDOWN|UNBLOCKED)|against a read only replica/;

const retryDelay = (tries: number): number => Math.min(tries * 50, 500);

/** The connection to the server that holds a slot's keys, if it is known. */
export function primaryOf(client: Client, slot: number): Redis | undefined {
  if (!(client instanceof Cluster)) return client;
  const address = client.slots[slot]?.[0];
  return client.nodes("master").find(({ options }) => `${options.host}:${options.port}` === address);
}

/** Connects, and waits for as long as Redis is merely away. Throws a {@link StartError} when it turns us down. */
export function whenReady(client: Client): Promise<void> {
  // It goes on trying by itself.
  client.connect().catch(() => {});
  return new Promise((resolve, reject) => {
    const onError = (error: Error): void => {
      const fatal = asStartError(error);
      if (fatal) reject(fatal);
    };
    client.on("error", onError);
    client.once("ready", () => {
      client.off("error", onError);
      resolve();
    });
  });
}

/** Makes connections to one server, to the primary that some Sentinels watch, or to a cluster. */
export class Connector {
  readonly #address: RedisOptions;
  readonly #scripts = loadScripts();
  readonly #clients = new Set<Client>();
  /** Every node that the cluster had at the start, so that the loss of the one in the URL does not matter. */
  #clusterNodes: { host?: string; port?: number }[] | undefined;

  constructor(target: RedisTarget) {
    try {
      this.#address = addressOptions(target);
    } catch {
      throw new StartError("Bad setting REDIS_URL: it is not a valid URL. Percent-encode its user and password.");
    }
  }

  get isCluster(): boolean {
    return this.#clusterNodes !== undefined;
  }

  /** Finds out what kind of Redis it is. Resolves once it answers; until then `away` hears why it does not. */
  async discover(away: (error: Error) => void): Promise<void> {
    const redis = this.connect("wait") as Redis;
    try {
      await whenReady(redis.on("error", away));
      if (!(await checkServer(redis)).isCluster) return;
      const { host, port } = this.#address;
      const ranges = await redis.cluster("SLOTS");
      const others = ranges.flatMap(([, , ...nodes]) =>
        nodes.map((node) => ({ host: node[0] || host, port: node[1] })),
      );
      this.#clusterNodes = [{ host, port }, ...others];
    } finally {
      redis.disconnect();
    }
  }

  /** The client connects with {@link whenReady}. */
  connect(mode: RetryMode, { isSubscriber = false, timeoutMs }: ConnectOptions = {}): Client {
    const options = {
      ...this.#address,
      protocol: 2,
      lazyConnect: true,
      socketTimeout: timeoutMs,
      disableClientInfo: true,
      maxRetriesPerRequest: mode === "wait" ? null : 0,
    } satisfies RedisOptions;
    const client = this.#clusterNodes
      ? new Cluster(this.#clusterNodes, this.#clusterOptions(options, mode, isSubscriber))
      : new Redis({
          ...options,
          scripts: this.#scripts,
          enableOfflineQueue: mode === "wait",
          retryStrategy: retryDelay,
          sentinelRetryStrategy: retryDelay,
          failoverDetector: true,
          // The address leads to the new primary by now, or soon will. With 2, ioredis also sends the command again.
          reconnectOnError: ({ message }) => DEMOTED.test(message) && (mode === "wait" ? 2 : 1),
        });
    this.#clients.add(client);
    // Whoever needs the connection hears of its faults from their own commands.
    client.on("error", () => {});
    return client;
  }

  disconnectAll(): void {
    for (const client of this.#clients) client.disconnect();
  }

  #clusterOptions(node: RedisOptions, mode: RetryMode, isSubscriber: boolean): ClusterOptions {
    return {
      redisOptions: { ...node, connectTimeout: 2000 },
      scripts: this.#scripts,
      lazyConnect: true,
      enableOfflineQueue: mode === "wait",
      clusterRetryStrategy: retryDelay,
      // A cluster that has lost a shard reports itself failed, and the others may still serve.
      enableReadyCheck: false,
      // At 100 ms each, these see a command through a quick failover, or the move of its slot.
      maxRedirections: 40,
      slotsRefreshInterval: 5000,
      shardedSubscribers: isSubscriber,
      // A certificate is for the name, so that is what to connect to.
      dnsLookup: (name, found) => found(null, name),
    };
  }
}
