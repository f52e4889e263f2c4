import { copyFileSync, existsSync } from "node:fs";
import { join, relative } from "node:path";
import { readSettings } from "@fnq/settings";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import { ROOT } from "../harness/fnq.ts";
import { Cleanup } from "../harness/processes.ts";
import { RedisServer } from "../harness/redis.ts";
import { read, tool } from "./tools.ts";

interface Service {
  command: string[];
  environment: Record<string, string>;
  ports?: { host_ip?: string }[];
  volumes?: { type: string; source: string }[];
  tmpfs?: string[];
  stop_grace_period?: string;
}

const cleanup = new Cleanup();
/** Away from any .env of the checkout's. */
const folder = cleanup.tempDir();
let services: Record<"api" | "worker" | "redis", Service>;

const config = (env = {}): Promise<string> =>
  tool(["docker-compose", "config", "--format", "json"], { cwd: folder, env: { PATH: process.env.PATH, ...env } });

beforeAll(async () => {
  copyFileSync(join(ROOT, "docker-compose.yml"), join(folder, "docker-compose.yml"));
  const [writeSecrets = ""] = /^\(umask 077.*?^\)$/ms.exec(read("docs/operations.md")) ?? [];
  await tool(["sh", "-c", writeSecrets], { cwd: folder });
  ({ services } = JSON.parse(await config()) as { services: typeof services });
});
afterAll(() => cleanup.close());

test.each(["REDIS_PASSWORD", "ENCRYPTION_KEY", "API_KEYS", "GRAFANA_PASSWORD"])("%s has no default", async (name) => {
  await expect(config({ [name]: "" })).rejects.toThrow(name);
});

test("every port is published on loopback only", () => {
  const addresses = Object.values(services).flatMap(({ ports = [] }) => ports.map((port) => port.host_ip));
  expect(addresses).toEqual(["127.0.0.1", "127.0.0.1", "127.0.0.1"]);
});

test("every file that it mounts is there", () => {
  const mounts = Object.values(services).flatMap(({ volumes = [] }) => volumes.filter(({ type }) => type === "bind"));
  expect(mounts).not.toEqual([]);
  expect(mounts.filter(({ source }) => !existsSync(join(ROOT, relative(folder, source))))).toEqual([]);
});

test.each(["api", "worker"] as const)("the %s gets valid settings, and time for its drain", (role) => {
  const { environment, stop_grace_period: grace = "" } = services[role];
  const settings = readSettings(environment);
  const seconds = (unit: string): number => Number(new RegExp(`(\\d+)${unit}`).exec(grace)?.[1] ?? 0);

  expect(settings.API_KEYS !== undefined).toBe(role === "api");
  expect(seconds("h") * 3600 + seconds("m") * 60 + seconds("s")).toBeGreaterThan(settings.EXECUTION_TIMEOUT_MAX);
});

test("a worker keeps its installed packages on a disk", () => {
  expect([services.worker.tmpfs ?? [], services.worker.volumes]).toMatchObject([
    [],
    [{ type: "volume", target: "/tmp" }],
  ]);
});

test("Redis accepts its options, which keep every key and ask for the password", async () => {
  const redis = await RedisServer.start(cleanup, ...services.redis.command.slice(1));
  const { password } = new URL(services.api.environment.REDIS_URL ?? "");
  const ask = (...args: string[]): Promise<string> => tool(["redis-cli", "-p", String(redis.port), ...args]);

  expect(await ask("ping")).toContain("NOAUTH");
  expect(await ask("-a", password, "info")).toMatch(/maxmemory_policy:noeviction.*aof_enabled:1/s);
});

test("Prometheus looks for every container of both roles, on the image's metrics port", () => {
  const { scrape_configs } = parse(read("monitoring/prometheus.yml")) as { scrape_configs: object[] };
  const port = Number(/METRICS_PORT=(\d+)/.exec(read("Dockerfile"))?.[1]);
  expect(scrape_configs).toMatchObject(
    ["api", "worker"].map((name) => ({ dns_sd_configs: [{ names: [name], port }] })),
  );
});
