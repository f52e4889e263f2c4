// Each way in, on a small and a large input, beside plain POST /v1/runs.
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { Fnq, type RunRequest } from "../../packages/client/src/index.ts";
import { ROOT } from "../../test/harness/fnq.ts";
import { ScriptedModel } from "../../test/harness/scripted-model.ts";
import { drive, repeat } from "../load.ts";
import { compare, type Result, ROUND_SECONDS, type Row, type Side } from "../stage.ts";
import { bodies, LARGE, orders, request, SMALL, TRANSFORM } from "../workloads.ts";

/** With an empty environment: settings such as NODE_EXTRA_CA_CERTS slow every start of Node, and would flatter a ratio. */
const run = (program: string, args: string[]): Promise<unknown> =>
  promisify(execFile)(program, args, { env: {}, maxBuffer: Infinity });
const INSTALLED_CLI = join(ROOT, "dist/lib/fnq.cjs");
const buildPackage = (): Promise<unknown> => run(process.execPath, [join(ROOT, "scripts/package.ts")]);

const oneAtATime =
  (call: () => Promise<unknown>): Side =>
  (seconds) =>
    repeat([call], { seconds });

/** Each way's median time, and its ratio to the first way's. */
async function timeEach(ways: Record<string, Side>, size: string): Promise<Result[]> {
  const results: Result[] = [];
  for (const [way, side] of Object.entries(ways)) {
    await side(1);
    const { p50Ms } = await side(ROUND_SECONDS);
    const detail = `${(p50Ms / (results[0]?.value ?? p50Ms)).toFixed(2)}x the time by HTTP`;
    results.push({ label: `Median by ${way}, ${size}`, value: p50Ms, unit: "ms", detail });
  }
  return results;
}

const interfaces: Row = async (stage) => {
  const model = await ScriptedModel.start(stage);
  const [{ url }] = await Promise.all([stage.fnq(model.env), buildPackage()]);
  const client = new Fnq({ url });
  const [code, params] = [join(stage.tempDir(), "function.js"), join(stage.tempDir(), "params.json")];
  writeFileSync(code, TRANSFORM);

  const results: Result[] = [];
  for (const [size, count] of Object.entries({ small: SMALL, "1 MB": LARGE })) {
    const fields = request(TRANSFORM, count) as RunRequest;
    const batch = bodies({ code: TRANSFORM, items: [{ params: fields.params }] });
    writeFileSync(params, JSON.stringify({ orders: orders(count) }));
    const stream = async (): Promise<unknown> => Array.fromAsync(client.stream((await client.submit(fields)).id));
    const generate = (): Promise<unknown> => {
      model.script(TRANSFORM);
      return client.generate({ prompt: "Add up the paid orders.", params: fields.params });
    };
    const ways: Record<string, Side> = {
      HTTP: (seconds) => drive({ url, callers: 1, body: bodies(fields), seconds }),
      "executor route": (seconds) =>
        drive({ url, path: "/api/function/execute", callers: 1, body: bodies(fields), seconds }),
      "batch of one": (seconds) => drive({ url, path: "/v1/batches", callers: 1, body: batch, seconds }),
      client: oneAtATime(() => client.result(fields)),
      "client, with events": oneAtATime(stream),
      check: oneAtATime(() => client.check(fields)),
      "the wand, without its model": oneAtATime(generate),
      "fnq run": oneAtATime(() => run(process.execPath, [INSTALLED_CLI, "run", code, "--params", params])),
    };
    results.push(...(await timeEach(ways, `${size} input`)));
  }
  return results;
};

/** Each way to run a batch, beside plain POST /v1/batches. */
const batches: Row = async (stage) => {
  const [{ url }] = await Promise.all([stage.fnq(), buildPackage()]);
  const client = new Fnq({ url });
  const [code, lines] = [join(stage.tempDir(), "function.js"), join(stage.tempDir(), "items.jsonl")];
  const quiet = TRANSFORM.replace(/^console.*\n/m, "");
  writeFileSync(code, quiet);

  const results: Result[] = [];
  for (const length of [100, 10_000]) {
    const items = Array.from({ length }, (_, n) => ({ params: { n, orders: orders(3) } }));
    writeFileSync(lines, items.map(({ params }) => JSON.stringify(params)).join("\n"));
    const body = JSON.stringify({ code: quiet, items });
    const inPages = async (): Promise<unknown> =>
      Array.fromAsync(client.batchRuns((await client.submitBatch({ code: quiet, items })).id));
    const ways: Record<string, Side> = {
      HTTP: (seconds) => drive({ url, path: "/v1/batches", callers: 1, body: () => body, seconds }),
      client: oneAtATime(() => client.batch({ code: quiet, items })),
      "client, in pages": oneAtATime(inPages),
      "fnq batch --url": oneAtATime(() => run(process.execPath, [INSTALLED_CLI, "batch", code, lines, "--url", url])),
      "fnq batch": oneAtATime(() => run(process.execPath, [INSTALLED_CLI, "batch", code, lines])),
    };
    results.push(...(await timeEach(ways, `${length} items`)));
  }
  return results;
};

const cli: Row = async (stage) => {
  await buildPackage();
  const file = join(stage.tempDir(), "function.js");
  writeFileSync(file, "return 1 + 1");
  const node = (...args: string[]): Side => oneAtATime(() => run(process.execPath, args));
  const figures = await compare(node("-e", "0"), node(INSTALLED_CLI, "run", file), "latency");
  return { label: "Time of fnq run, against node -e 0", ...figures, unit: "x", target: { atMost: 4 } };
};

export const waysIn: Record<string, Row> = { interfaces, batches, cli };
