import type { Partition, ScriptReply } from "../partition.ts";
import { type Client, type Connector, primaryOf, whenReady } from "../redis/connector.ts";
import { type Argument, callScript, type Script } from "../redis/scripts.ts";
import { readInfo } from "../redis/server-checks.ts";

const CHECK_EVERY_MS = 1000;
const WAIT_MS = 1000;
/** A replica that has been silent for this long is taken to be gone, or its death would stop every call out. */
const LONGEST_LAG_SECONDS = 10;

/**
 * Redis replicates after it has answered, so a failover can lose the last writes. If one of them said that a run had
 * called out, the run would be repeated and its effect doubled. Where a partition has a replica, this waits until the
 * replica has such a write. The wait blocks its connection, so it has one of its own.
 */
export class Replication {
  readonly #partitions: readonly Partition[];
  readonly #connector: Connector;
  readonly #replicated = new Set<Partition>();
  #client: Promise<Client> | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(partitions: readonly Partition[], connector: Connector) {
    this.#partitions = partitions;
    this.#connector = connector;
  }

  async start(): Promise<void> {
    this.#timer = setInterval(() => void this.#check(), CHECK_EVERY_MS);
    await this.#check();
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  /** Runs a script that may safely be run again. Rejects unless a replica has its writes, if there is a replica. */
  async run<Result>(partition: Partition, script: Script, args: Argument[]): Promise<Result> {
    if (!this.#replicated.has(partition)) return partition.run(script, args);
    // Failing fast, as a WAIT that was sent again on a new connection would have no write to wait for.
    const pipeline = (await (this.#client ??= this.#connect())).pipeline();
    callScript(pipeline, script, partition.keys.declared, args);
    const [[scriptError, reply] = [], [waitError, replicas] = []] = (await pipeline.wait(1, WAIT_MS).exec()) ?? [];
    if (scriptError) throw scriptError;
    const result = partition.handle(reply as ScriptReply<Result>);
    if (waitError || !replicas) throw waitError ?? new Error(`No replica of Redis confirmed a write in ${WAIT_MS} ms.`);
    return result;
  }

  async #connect(): Promise<Client> {
    const client = this.#connector.connect("fail fast", { timeoutMs: 4 * WAIT_MS });
    await whenReady(client);
    return client;
  }

  async #check(): Promise<void> {
    const reachable = this.#partitions.filter(({ ready }) => ready);
    const byServer = Map.groupBy(reachable, ({ redis, keys }) => primaryOf(redis, keys.slot));
    const checks = Array.from(byServer, async ([server, partitions]) => {
      if (!server) return;
      const field = await readInfo(server, "replication");
      const replicas = Array.from({ length: Number(field("connected_slaves")) }, (_, at) => field(`slave${at}`) ?? "");
      const hasReplica = replicas.some((it) => Number(/state=online.*lag=(\d+)/.exec(it)?.[1]) < LONGEST_LAG_SECONDS);
      for (const partition of partitions) this.#replicated[hasReplica ? "add" : "delete"](partition);
    });
    await Promise.allSettled(checks);
  }
}
