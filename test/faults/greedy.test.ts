// One tenant does every heavy thing at once, within every limit, on a fleet with the sizes of k8s/.
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, expect, test } from "vitest";
import { startFnq } from "../harness/fnq.ts";
import { Http } from "../harness/http.ts";
import { Cleanup, descendantsOf, processTable } from "../harness/processes.ts";
import { RedisServer } from "../harness/redis.ts";
import { Upstream } from "../harness/upstream.ts";

const SECONDS = Number(process.env.GREEDY_SECONDS ?? 20);
const MiB = 2 ** 20;
const HAS_SANDBOX = process.platform === "linux";

const cleanup = new Cleanup();
afterAll(() => cleanup.close());

const nap = (ms) => `await new Promise((wake) => setTimeout(wake, ${ms}));`;
const HOLD = "const held = new Uint8Array(100 << 20).fill(1);";
const items = (length) => Array.from({ length }, () => ({}));

/** Each load: how many callers keep sending it, and its path and body. Resolves once the tenant has things to read. */
async function greedyLoads(api) {
  const own = (request) => Buffer.from(JSON.stringify({ tenant: "greedy", ...request }));
  const large = await api.run(own({ code: "return 'x'.repeat(15e6)" }));
  const logging = await api.submit(own({ code: `console.log("x".repeat(999_000)); ${nap(SECONDS * 1000)}` }));
  let step = 0;
  return [
    [16, "/v1/runs", own({ code: `${HOLD} ${nap(60_000)} return held.length` })],
    [24, "/v1/runs", own({ code: `${nap(1500)} ${HOLD} ${nap(2000)} return held.length` })],
    [1, "/v1/batches", own({ code: nap(5000), params: { text: "x".repeat(1e6) }, items: items(600) })],
    [30, "/v1/runs", own({ code: "return params.text.length", params: { text: "x".repeat(30e6) } })],
    [2, "/v1/batches", own({ code: "return 'x'.repeat(1e6)", items: items(240) })],
    [4, "/v1/runs?wait=false", own({ code: "return 'x'.repeat(15e6)" })],
    [40, `/v1/runs/${large.id}`],
    [300, `/v1/runs/${logging.id}?wait=true`],
    [4, "/v1/runs", () => own({ workflow: { id: "long" }, name: `step ${step++}`, code: "return 1" })],
    [24, "/v1/runs", own({ profile: "tool", code: "return crypto.pbkdf2Sync('p', 's', 6e6, 64, 'sha512').length" })],
    [
      HAS_SANDBOX ? 24 : 0,
      "/v1/runs",
      own({ language: "python", code: "import time\nx = b'a' * (300 << 20)\ntime.sleep(60)" }),
    ],
  ];
}

test(
  "a greedy tenant costs quiet ones no failure, and no process outgrows its pod",
  { timeout: 180_000 + SECONDS * 1000 },
  async () => {
    const [redis, upstream] = await Promise.all([
      RedisServer.start(cleanup, "--maxmemory", "1gb"),
      Upstream.start(cleanup),
    ]);
    const sizes = { RUNNER_PROCESSES: "2", RUNNER_MEMORY_MB: "1024", WORKER_MEMORY_MB: "4096" };
    const env = { ...redis.env, ...sizes, EGRESS_ALLOWLIST: upstream.host, LOCAL_SANDBOX_ENABLED: String(HAS_SANDBOX) };
    const [fnq, worker] = await Promise.all([startFnq(cleanup, "api", env), startFnq(cleanup, "worker", env)]);
    const api = new Http(fnq.url);
    const loads = await greedyLoads(api);
    const signal = AbortSignal.timeout(SECONDS * 1000);
    const repeat = async (pauseMs, work) => {
      while (!signal.aborted) await Promise.all([work(), sleep(pauseMs)]);
    };

    const greedyStatuses = new Set();
    const sendGreedy = async (path, body) => {
      const request = { method: body ? "POST" : "GET", body: typeof body === "function" ? body() : body };
      const response = await fetch(api.url + path, { ...request, headers: body ? {} : { prefer: "wait=5" }, signal });
      greedyStatuses.add(response.status);
      await response.body.pipeTo(new WritableStream());
    };
    const greedy = loads.flatMap(([callers, path, body]) =>
      Array.from({ length: callers }, () => repeat(500, () => sendGreedy(path, body).catch(() => {}))),
    );

    const quietEnds = [];
    const quiet = [
      { code: "return 1" },
      { code: `${upstream.call("/")} ${nap(2000)} return 1` },
      { profile: "tool", code: "return Math.sign(require('zlib').gzipSync('hello').length)" },
      { code: "return Math.sign(params.text.length)", params: { text: "x".repeat(500_000) } },
      ...(HAS_SANDBOX ? [{ language: "python", code: "return 1" }] : []),
    ].map((request, n) =>
      repeat(200, async () => {
        const { body } = await api.call("POST", "/v1/runs", { tenant: `quiet ${n}`, ...request });
        quietEnds.push(body.result === 1 && body.attempts === 1 ? "succeeded" : JSON.stringify(body));
      }),
    );

    const peakMb = { api: 0, worker: 0 };
    const watch = repeat(500, () => {
      const table = processTable();
      for (const [role, { pid }] of Object.entries({ api: fnq, worker })) {
        const family = [...table.filter((row) => row.pid === pid), ...descendantsOf(pid, table)];
        peakMb[role] = Math.max(peakMb[role], Math.round(family.reduce((sum, row) => sum + row.rssBytes, 0) / MiB));
      }
    });
    await Promise.all([...greedy, ...quiet, watch]);

    peakMb.redis = Math.round(/used_memory_peak:(\d+)/.exec(await redis.client.info())[1] / MiB);
    console.log(JSON.stringify({ quietRuns: quietEnds.length, peakMb, greedyStatuses: [...greedyStatuses] }));
    expect([...new Set(quietEnds)]).toEqual(["succeeded"]);
    expect(greedyStatuses).not.toContain(503);
    expect(peakMb.api).toBeLessThan(1024);
    expect(peakMb.worker).toBeLessThan(4096);
    expect(peakMb.redis).toBeLessThan(1024);
  },
);
