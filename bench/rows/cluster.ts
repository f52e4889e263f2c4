// How evenly a Redis Cluster shares the work of many tenants, and what spreading it costs.
import { startFnq } from "../../test/harness/fnq.ts";
import { RedisCluster } from "../../test/harness/redis-cluster.ts";
import { RedisServer } from "../../test/harness/redis.ts";
import { drive } from "../load.ts";
import { redisFigures, type Row, type Stage } from "../stage.ts";
import { tenantsInTurn } from "../workloads.ts";

const sum = (values: number[]): number => values.reduce((a, b) => a + b, 0);

/** Each server's CPU for a run, in microseconds. */
async function cpuPerRun(stage: Stage, servers: RedisServer[]): Promise<number[]> {
  const env = servers[0]?.env;
  const [{ url }] = await Promise.all([startFnq(stage, "api", env), startFnq(stage, "worker", env)]);
  const read = (): Promise<number[]> =>
    Promise.all(servers.map(async ({ client }) => sum(await redisFigures(client, "used_cpu_user", "used_cpu_sys"))));
  const load = { url, callers: 128, body: tenantsInTurn(1000) };
  await drive({ ...load, requests: 2000 });
  const before = await read();
  const { requests } = await drive({ ...load, requests: 5000 });
  const after = await read();
  await stage.close();
  return after.map((seconds, index) => ((seconds - (before[index] ?? 0)) * 1e6) / requests);
}

export const cluster: Row = async (stage) => {
  const one = sum(await cpuPerRun(stage, [await RedisServer.start(stage)]));
  const shards = await cpuPerRun(stage, (await RedisCluster.start(stage)).nodes);
  const label = "1,000 tenants on three shards";
  return [
    {
      label: `${label}: the busiest one's share of Redis's CPU`,
      value: (100 * Math.max(...shards)) / sum(shards),
      unit: "%",
      target: { atMost: 45 },
      detail: `${shards.map((micros) => micros.toFixed(0)).join(", ")} µs for a run`,
    },
    {
      label: `${label}: their CPU for a run, against one server's`,
      value: sum(shards) / one,
      unit: "x",
      target: { atMost: 1.5 },
      detail: `${sum(shards).toFixed(0)} µs; against ${one.toFixed(0)} µs`,
    },
  ];
};
