import { setTimeout as sleep } from "node:timers/promises";
import type { Cleanup } from "./processes.ts";
import { freePort } from "./processes.ts";
import { RedisServer } from "./redis.ts";

const SLOTS = 16_384;
const REPLICATION = ["--repl-diskless-sync-delay", "0"];

/** Redis says nothing when gossip has spread, or a replica has caught up. */
async function until(holds: () => Promise<boolean>): Promise<void> {
  while (!(await holds())) await sleep(50);
}

const isInStep = async ({ client }: RedisServer): Promise<boolean> =>
  /role:master|master_link_status:up/.test(await client.info("replication"));

/** A primary and its replica. */
export async function startPair(cleanup: Cleanup): Promise<[primary: RedisServer, replica: RedisServer]> {
  const primary = await RedisServer.start(cleanup, ...REPLICATION);
  const replica = await RedisServer.start(cleanup, ...REPLICATION, "--replicaof", "127.0.0.1", String(primary.port));
  await until(() => isInStep(replica));
  return [primary, replica];
}

/** A real Redis Cluster on loopback, of three shards. */
export class RedisCluster {
  readonly nodes: RedisServer[];

  static async start(cleanup: Cleanup, { replicas = false, options = [] as string[] } = {}): Promise<RedisCluster> {
    const nodes: RedisServer[] = [];
    const busPorts: number[] = [];
    while (nodes.length < (replicas ? 6 : 3)) {
      const busPort = await freePort();
      const cluster = { enabled: "yes", port: busPort, "node-timeout": 2000, "require-full-coverage": "no" };
      const flags = Object.entries(cluster).flatMap(([name, value]) => [`--cluster-${name}`, String(value)]);
      nodes.push(await RedisServer.start(cleanup, ...REPLICATION, ...flags, ...options));
      busPorts.push(busPort);
    }
    for (const [index, { client }] of nodes.entries()) {
      const [first, end] = [index, index + 1].map((shard) => Math.round((shard * SLOTS) / 3)) as [number, number];
      await client.call("CLUSTER", "SET-CONFIG-EPOCH", index + 1);
      if (index < 3) await client.call("CLUSTER", "ADDSLOTSRANGE", first, end - 1);
    }
    for (const [index, { client }] of nodes.entries()) {
      for (const [other, { port }] of nodes.slice(0, index).entries())
        await client.call("CLUSTER", "MEET", "127.0.0.1", port, busPorts[other] ?? 0);
    }
    for (const [index, { client }] of nodes.slice(3).entries()) {
      const id = String(await nodes[index]?.client.cluster("MYID"));
      await until(() => client.cluster("REPLICATE", id).then(Boolean, () => false));
    }
    const cluster = new RedisCluster(nodes);
    await cluster.settled();
    return cluster;
  }

  private constructor(nodes: RedisServer[]) {
    this.nodes = nodes;
  }

  /** Resolves when every node is up and in step, and all agree on who holds which slots. */
  async settled(): Promise<void> {
    await until(async () => {
      const views = this.nodes.map(async (node) => {
        const isUp = (await node.client.cluster("INFO")).includes("cluster_state:ok") && (await isInStep(node));
        const rows = String(await node.client.cluster("NODES"))
          .trim()
          .split("\n");
        const roles = rows.map((row) => row.replace("myself,", "").split(" ").toSpliced(4, 4).join(" ")).sort();
        return isUp && rows.length === this.nodes.length && !/fail|handshake/.test(roles.join()) && roles.join();
      });
      const distinct = new Set(await Promise.all(views.map((view) => view.catch(() => false))));
      return distinct.size === 1 && !distinct.has(false);
    });
  }

  async withRole(role: "master" | "slave"): Promise<RedisServer[]> {
    const roles = await Promise.all(this.nodes.map(({ client }) => client.role()));
    return this.nodes.filter((_, index) => roles[index]?.[0] === role);
  }

  /** Moves a slot a few keys at a time, as `redis-cli --cluster reshard` does. `between` runs while it is split. */
  async moveSlot(
    slot: number,
    from: RedisServer,
    to: RedisServer,
    between = async (): Promise<void> => {},
  ): Promise<void> {
    const [fromId, toId] = [String(await from.client.cluster("MYID")), String(await to.client.cluster("MYID"))];
    await to.client.call("CLUSTER", "SETSLOT", slot, "IMPORTING", fromId);
    await from.client.call("CLUSTER", "SETSLOT", slot, "MIGRATING", toId);
    for (let round = 0; ; round++) {
      const keys = (await from.client.cluster("GETKEYSINSLOT", slot, round === 0 ? 5 : 500)) as string[];
      if (keys.length === 0) break;
      await from.client.call("MIGRATE", "127.0.0.1", to.port, "", 0, 5000, "KEYS", ...keys);
      if (round === 0) await between();
    }
    for (const { client } of [to, from]) await client.call("CLUSTER", "SETSLOT", slot, "NODE", toId);
  }
}

/** The server's partitions: for each, the key of its counters. */
export const totalsKeys = ({ client }: RedisServer): Promise<string[]> => client.keys("{fnq*}:totals");
