// A run whose only effects are tool calls survives the loss of its worker, in every engine.
import { Fnq } from "@fnq/client";
import { afterEach, expect, test } from "vitest";
import { startFnq } from "./harness/fnq.ts";
import { Cleanup } from "./harness/processes.ts";
import { RedisServer } from "./harness/redis.ts";

const cleanup = new Cleanup();
afterEach(() => cleanup.close());

// Two chains, whose second calls are made in the order in which the first ones were answered.
const JAVASCRIPT = "return Promise.all(['a', 'b'].map(async (chain) => tools.step(await tools.step(chain))))";
const PYTHON = `import asyncio
async def follow(chain): return await tools.step(await tools.step(chain))
return await asyncio.gather(follow("a"), follow("b"))`;

test.runIf(process.platform === "linux")(
  "no tool runs twice, and answers wait for the next worker",
  async () => {
    const env = { ...(await RedisServer.start(cleanup)).env, LOCAL_SANDBOX_ENABLED: "true", RUNNER_PROCESSES: "1" };
    const [api, worker] = await Promise.all([startFnq(cleanup, "api", env), startFnq(cleanup, "worker", env)]);
    const fnq = new Fnq({ url: api.url });
    const killed = Promise.withResolvers<void>();

    const runs = (
      [{ code: JAVASCRIPT }, { code: JAVASCRIPT, engine: "sandbox" }, { code: PYTHON, language: "python" }] as const
    ).map((request) => {
      const asked: string[] = [];
      const overtaken = Promise.withResolvers<void>();
      async function step(input: string): Promise<string> {
        asked.push(input);
        if (input === "a") await overtaken.promise;
        if (input === "b+") overtaken.resolve();
        if (input.endsWith("+")) await killed.promise;
        return `${input}+`;
      }
      return { asked, finished: fnq.run({ ...request, timeoutMs: 60_000 }, { tools: { step } }) };
    });
    await expect.poll(() => runs.flatMap(({ asked }) => asked), { timeout: 30_000 }).toHaveLength(12);
    await worker.kill();
    killed.resolve();
    await startFnq(cleanup, "worker", env);

    for (const { asked, finished } of runs) {
      expect(await finished).toMatchObject({ result: ["a++", "b++"], attempts: 2 });
      expect(asked).toEqual(["a", "b", "b+", "a+"]);
    }
  },
  90_000,
);
