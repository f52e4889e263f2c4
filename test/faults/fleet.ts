// The fleets of the fault suite, each with the faults that can befall it. A fault resolves when the fleet is whole again.
import { expect } from "vitest";
import { startFnq } from "../harness/fnq.ts";
import { FaultyProxy } from "../harness/proxy.ts";
import { RedisCluster, totalsKeys } from "../harness/redis-cluster.ts";
import { RedisServer } from "../harness/redis.ts";

const until = (read) => expect.poll(read, { timeout: 40_000, interval: 50 });

/** Two APIs and two workers. `primaries` gives the servers that hold the partitions. */
async function startRoles(cleanup, settings, primaries) {
  const start = (role) => startFnq(cleanup, role, { RUNNER_PROCESSES: "1", ...settings });
  const [apis, workers] = await Promise.all(["api", "worker"].map((role) => Promise.all([start(role), start(role)])));
  const replace = async (processes, index, role) => {
    await processes[index].kill();
    processes[index] = await start(role);
  };
  /** Calls `read` with a client and a partition's prefix, for each partition. */
  const inPartitions = async (read) => {
    const reads = (await primaries()).map(async (server) =>
      Promise.all((await totalsKeys(server)).map((key) => read(server.client, key.replace(/totals$/, "")))),
    );
    return (await Promise.all(reads)).flat();
  };
  const faults = {
    "worker killed": (index) => replace(workers, index, "worker"),
    "API killed": (index) => replace(apis, index, "api"),
    "runner killed": (index) => workers[index].runnerPids().forEach((pid) => process.kill(pid, "SIGKILL")),
    async "worker paused past its lease"(index) {
      workers[index].signal("SIGSTOP");
      const counts = () => inPartitions((client, prefix) => client.zcard(`${prefix}workers`));
      await until(async () => Math.max(...(await counts()))).toBe(1);
      workers[index].signal("SIGCONT");
    },
  };
  return { apis, faults, inPartitions };
}

export async function startOnOneServer(cleanup, settings) {
  const redis = await RedisServer.start(cleanup);
  const proxy = await FaultyProxy.start(cleanup, redis.port);
  const env = { ...settings, ...redis.env, REDIS_URL: `redis://127.0.0.1:${proxy.port}` };
  const fleet = await startRoles(cleanup, env, async () => [redis]);
  Object.assign(fleet.faults, {
    "connections cut": () => proxy.cut(),
    async "Redis restarted"() {
      await redis.kill();
      await redis.start();
    },
  });
  return fleet;
}

/** Three shards, each with a replica. */
export async function startOnCluster(cleanup, settings) {
  const cluster = await RedisCluster.start(cleanup, { replicas: true, options: ["--appendonly", "no"] });
  const primaries = () => cluster.withRole("master");
  const fleet = await startRoles(cleanup, { ...settings, ...cluster.nodes[0].env }, primaries);
  Object.assign(fleet.faults, {
    async "primary killed"(index) {
      const [primary, replicas] = [(await primaries())[index], await cluster.withRole("slave")];
      await primary.kill();
      await until(() => Promise.all(replicas.map(async ({ client }) => (await client.role())[0]))).toContain("master");
      await primary.start();
      await cluster.settled();
    },
    async "planned failover"(index) {
      const { client } = (await cluster.withRole("slave"))[index];
      await client.cluster("FAILOVER");
      await until(async () => (await client.role())[0]).toBe("master");
      await cluster.settled();
    },
    async "slot moved"(index) {
      const servers = await primaries();
      const keys = await Promise.all(servers.map(totalsKeys));
      const fullest = keys.indexOf(keys.toSorted((a, b) => b.length - a.length)[0]);
      const slot = await servers[fullest].client.cluster("KEYSLOT", keys[fullest][0]);
      await cluster.moveSlot(slot, servers[fullest], servers[(fullest + 1 + index) % 3]);
      await cluster.settled();
    },
  });
  return fleet;
}
