// How evenly a Redis Cluster shares the work of many tenants, and what spreading it costs.
import { startFnq } from "../../test/harness/fnq.ts";
import { RedisCluster } from "../../test/harness/redis-cluster.ts";
import { RedisServer } from "../../test/harness/redis.ts";
import { drive } from "../load.ts";
import { medianRound, redisFigures, type Row, type Stage } from "../stage.ts";
import { tenantsInTurn } from "../workloads.ts";

const sum = (values: number[]): number => values.reduce((a, b) => a + b, 0);

/** Starts an API and a worker on the servers. Resolves to a round of load, which gives each one's CPU for a run, in µs. */
async function roundOn(stage: Stage, servers: RedisServer[]): Promise<() => Promise<number[]>> {
  const env = servers[0]?.env;
  const [{ url }] = await Promise.all([startFnq(stage, "api", env), startFnq(stage, "worker", env)]);
  const read = (): Promise<number[]> =>
    Promise.all(servers.map(async ({ client }) => sum(await redisFigures(client, "used_cpu_user", "used_cpu_sys"))));
  return async () => {
    const before = await read();
    const { requests } = await drive({ url, callers: 128, body: tenantsInTurn(1000), requests: 3000 });
    return (await read()).map((seconds, index) => ((seconds - (before[index] ?? 0)) * 1e6) / requests);
  };
}

export const cluster: Row = async (stage) => {
  const onOne = await roundOn(stage, [await RedisServer.start(stage)]);
  const onShards = await roundOn(stage, (await RedisCluster.start(stage)).nodes);
  const { one, shards } = await medianRound(async () => {
    const [one, shards] = [sum(await onOne()), await onShards()];
    return { value: sum(shards) / one, one, shards };
  });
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
