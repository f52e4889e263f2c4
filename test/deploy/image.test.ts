import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import type { Env } from "../harness/fnq.ts";
import { Http } from "../harness/http.ts";
import { Scrape } from "../harness/metrics.ts";
import { Cleanup, descendantsOf, freePort } from "../harness/processes.ts";
import { RedisServer } from "../harness/redis.ts";
import { ScriptedModel } from "../harness/scripted-model.ts";
import { replayDockerfile, type Stage } from "./dockerfile.ts";
import { startServer, tool } from "./tools.ts";

const KEY = "a-key-of-enough-length";
const cleanup = new Cleanup();
let image: Stage;
let redis: RedisServer;

beforeAll(async () => {
  [image, redis] = await Promise.all([replayDockerfile(cleanup), RedisServer.start(cleanup)]);
}, 300_000);
afterAll(() => cleanup.close());

/** Starts a role by the image's entrypoint, and waits for the image's health check. */
async function startRole(role: string, settings: Env) {
  const [port, metricsPort] = [await freePort(), await freePort()];
  const local = { HOST: "127.0.0.1", PORT: `${port}`, METRICS_PORT: `${metricsPort}`, EGRESS_ALLOWLIST: "" };
  const options = {
    cwd: image.workdir,
    env: { PATH: process.env.PATH, TINI_SUBREAPER: "1", ...image.env, ...local, ...redis.env, ...settings },
  };
  const server = await startServer(
    cleanup,
    [...image.entrypoint, role],
    () => tool(image.healthcheck, options),
    options,
  );
  return { ...server, url: `http://127.0.0.1:${port}`, metricsUrl: `http://127.0.0.1:${metricsPort}` };
}

async function startBoth(settings: Env) {
  const [api, worker] = [await startRole("api", { API_KEYS: `app:${KEY}` }), await startRole("worker", settings)];
  return { api, worker, http: new Http(api.url, { authorization: `Bearer ${KEY}` }) };
}

test("the image is not root's, and holds neither sources nor development tools", () => {
  expect(image.user).toMatch(/^[1-9]\d*:[1-9]\d*$/);
  expect(readdirSync(image.workdir).sort()).toEqual(["LICENSE", "dist", "node_modules", "package.json"]);
  for (const name of ["typescript", "vitest", "@fnq"])
    expect(existsSync(join(image.workdir, "node_modules", name))).toBe(false);
});

test("its tree runs a function, with the sandbox off, and stops in good order through its init", async () => {
  const { api, worker, http } = await startBoth({});

  expect(await http.run({ code: "return <a.n> * 2", blocks: { a: { n: 21 } } })).toMatchObject({ result: 42 });
  expect((await http.run({ code: "return 1", language: "python" })).error?.code).toBe("sandbox_disabled");
  expect((await fetch(api.url)).headers.get("content-type")).toContain("text/html");
  expect((await Scrape.of(api.metricsUrl)).sum("fnq_queue_workers")).toBe(1);
  expect(await Promise.all([api.stop(), worker.stop()])).toEqual([0, 0]);
  expect(worker.output()).toContain('"msg":"Stopped"');
});

test("its runners are confined", async () => {
  const worker = await startRole("worker", {});
  const runners = descendantsOf(process.pid).filter(({ command }) =>
    command.includes(join(image.workdir, "dist/runner")),
  );
  const filters = (pid: number) =>
    Number(/Seccomp_filters:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]);
  await expect.poll(() => runners.some(({ pid }) => filters(pid) > filters(process.pid))).toBe(true);
  expect(await worker.stop()).toBe(0);
});

test("its tree has what the wand and the check of Python load at first use", async () => {
  const model = await ScriptedModel.start(cleanup);
  model.script("return 1");
  const api = await startRole("api", model.env);
  const { body } = await new Http(api.url).call("POST", "/v1/generate", { prompt: "one", language: "python" });
  expect(body).toMatchObject({ code: "return 1", check: { ok: true } });
  expect(await api.stop()).toBe(0);
});

test("its tree runs Python once the local sandbox is on", async () => {
  const { api, worker, http } = await startBoth({ LOCAL_SANDBOX_ENABLED: "true" });

  for (const start of ["cold", "warm"]) {
    expect(await http.run({ code: "return 6 * 7", language: "python" })).toMatchObject({ result: 42, engine: "local" });
    expect((await Scrape.of(worker.metricsUrl)).sum("fnq_engine_starts_total", { engine: "local", start })).toBe(1);
  }
  expect((await Scrape.of(worker.metricsUrl)).sum("fnq_sandbox_sessions", { engine: "local" })).toBe(1);
  expect(await Promise.all([api.stop(), worker.stop()])).toEqual([0, 0]);
});
