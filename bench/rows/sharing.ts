// How runs are shared out when one tenant is greedy, or one worker is slow. docs/scheduling.md says which gate each shows.
import { Fnq } from "../../packages/client/src/index.ts";
import { startFnq } from "../../test/harness/fnq.ts";
import { RedisServer } from "../../test/harness/redis.ts";
import { drive, type Load } from "../load.ts";
import { describe, type Row } from "../stage.ts";
import { bodies, request, SMALL, TRANSFORM } from "../workloads.ts";

/** About 3 ms for each ten million. */
const burn = (steps: number): string => `let x = 0; for (let i = 0; i < ${steps}; i++) x ^= i; return x`;

const quietLoad = (url: string): Load => ({
  url,
  callers: 1,
  body: bodies(request(TRANSFORM, SMALL, { tenant: "quiet" })),
});

const neighbour: Row = async (stage) => {
  const { url } = await stage.fnq();
  const loud = drive({ url, callers: 64, body: bodies({ tenant: "loud", code: burn(1e8) }), seconds: 10 });
  await drive({ ...quietLoad(url), seconds: 2 });
  const figures = await drive({ ...quietLoad(url), seconds: 8 });
  const detail = `${describe(figures)}; the other, with 64 callers, ${describe(await loud)}`;
  const label = "A quiet tenant's p99 beside one that burns CPU";
  return { label, value: figures.p99Ms, unit: "ms", target: { atMost: 50 }, detail };
};

const backlog: Row = async (stage) => {
  const { url } = await stage.fnq();
  const client = new Fnq({ url });
  const code = "await new Promise((wake) => setTimeout(wake, 500))";
  await drive({ ...quietLoad(url), seconds: 1 });
  const { id } = await client.submitBatch({ tenant: "loud", code, items: Array.from({ length: 10_000 }, () => ({})) });
  const figures = await drive({ ...quietLoad(url), seconds: 6 });
  const detail = `${describe(figures)}; ${(await client.cancelBatch(id)).succeeded} of the other's ended meanwhile`;
  return { label: "A quiet tenant's p99 beside 10,000 runs that wait", value: figures.p99Ms, unit: "ms", detail };
};

/** The slow worker's runners are stopped for nine tenths of the time. */
const slowWorker: Row = async (stage) => {
  const env = { ...(await RedisServer.start(stage)).env, RUNNER_PROCESSES: "1" };
  const [{ url }] = await Promise.all([startFnq(stage, "api", env), startFnq(stage, "worker", env)]);
  const load = { url, callers: 128, body: bodies({ code: burn(5e6) }) };
  await drive({ ...load, seconds: 2 });
  const alone = await drive({ ...load, seconds: 6 });

  const runners = (await startFnq(stage, "worker", env)).runnerPids();
  let tick = 0;
  const signal = (name: NodeJS.Signals): void => runners.forEach((pid) => process.kill(pid, name));
  const timer = setInterval(() => signal(++tick % 10 === 0 ? "SIGCONT" : "SIGSTOP"), 20);
  stage.add(() => signal("SIGCONT"));
  stage.add(() => clearInterval(timer));
  await drive({ ...load, seconds: 2 });
  const both = await drive({ ...load, seconds: 6 });
  const label = "Rate with a slow second worker, against the rate without it";
  return {
    label,
    value: both.perSecond / alone.perSecond,
    unit: "x",
    detail: `${describe(both)}; against ${describe(alone)}`,
  };
};

export const sharing: Record<string, Row> = { neighbour, backlog, "slow-worker": slowWorker };
