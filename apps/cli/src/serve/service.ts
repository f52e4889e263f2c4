import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { Api, HttpServer, type Probes, serveMetrics, serveProbes } from "@fnq/api";
import { Keyring, type QueueOptions } from "@fnq/queue";
import type { Settings } from "@fnq/settings";
import { StartError } from "@fnq/settings/start-error";
import { observeQueue, MetricsRegistry, RunTelemetry } from "@fnq/telemetry";
import { Worker } from "@fnq/worker";
import type { Logger } from "pino";
import { keptEncryptionKey, openDataDir } from "./data-dir.ts";
import { PrivateRedis } from "./private-redis.ts";

export type Role = "dev" | "api" | "worker";

const newWorkerId = (): string => `${hostname().replace(/[^\w.-]/g, "-")}-${randomBytes(4).toString("hex")}`;

/** The parts that make up one role's process, and the order in which they start and stop. */
export class Service implements Probes {
  readonly #settings: Settings;
  readonly #logger: Logger;
  readonly #registry = new MetricsRegistry().includeProcess();
  readonly #redis: PrivateRedis | undefined;
  readonly #api: Api | undefined;
  readonly #worker: Worker | undefined;
  /** For probes and metrics, where the API's own server does not have them. */
  readonly #sidePorts: { server: HttpServer; port: number; setting: string }[] = [];
  #stopping = false;

  constructor(role: Role, given: Settings, processLogger: Logger) {
    const isDev = role === "dev";
    const missing = (["REDIS_URL", "ENCRYPTION_KEY"] as const).filter((name) => !given[name]);
    if (!isDev && missing.length > 0)
      throw new StartError(`fnq ${role} needs ${missing.join(" and ")}. To try fnq out, use fnq dev.`);

    const settings = { ...given, LOCAL_SANDBOX_ENABLED: given.LOCAL_SANDBOX_ENABLED ?? isDev };
    const id = role === "api" ? undefined : newWorkerId();
    const logger = processLogger.child({ worker: id });
    this.#settings = settings;
    this.#logger = logger;
    const keyring = new Keyring(settings.ENCRYPTION_KEY ?? keptEncryptionKey(openDataDir(settings.DATA_DIR)));
    this.#redis = settings.REDIS_URL ? undefined : new PrivateRedis(openDataDir(settings.DATA_DIR));
    const registry = this.#registry;
    const runs = new RunTelemetry(registry, logger);
    const observerFor = observeQueue(registry, logger, runs);
    const queueFor = (part: Role): QueueOptions => ({
      target: this.#redis ? { socket: this.#redis.socket } : { url: settings.REDIS_URL ?? "" },
      namespace: settings.REDIS_NAMESPACE,
      partitions: settings.REDIS_PARTITIONS,
      keyring,
      workflowTtlMs: settings.WORKFLOW_TTL_MS,
      observer: observerFor(part),
    });

    const shared = { settings, logger, registry };
    if (role !== "worker") this.#api = new Api({ ...shared, queue: queueFor("api"), probes: this });
    if (id) this.#worker = new Worker({ ...shared, queue: queueFor("worker"), id, runs });

    const { PORT, METRICS_PORT = PORT } = settings;
    if (!this.#api) this.#addSidePort(PORT, "PORT");
    if (METRICS_PORT !== PORT) this.#addSidePort(METRICS_PORT, "METRICS_PORT");
  }

  notReady(): string | undefined {
    return this.#stopping ? "The process is stopping." : (this.#api?.notReady() ?? this.#worker?.notReady());
  }

  /** Resolves when the role is ready. `fail` is called if it later cannot go on. */
  async start(fail: (message: string) => void): Promise<void> {
    const { HOST } = this.#settings;
    const apiUrl = await this.#api?.listen();
    const sideUrls = await Promise.all(
      this.#sidePorts.map(({ server, port, setting }) => server.listen(HOST, port, setting)),
    );
    await Promise.all([
      this.#redis?.start(() => fail("The private redis-server has ended. Start fnq again.")),
      this.#worker?.warmUp(),
    ]);
    await Promise.all([this.#api?.open(), this.#worker?.open()]);
    const url = apiUrl ?? sideUrls[0];
    this.#logger.info({ url, metricsUrl: sideUrls.at(-1) }, `Ready on ${url}`);
  }

  async close(drainTimeoutMs: number): Promise<void> {
    this.#stopping = true;
    // Once this process's worker has gone, its callers have nothing left to wait for.
    const drained = this.#worker?.close(drainTimeoutMs) ?? sleep(drainTimeoutMs, undefined, { ref: false });
    await this.#api?.close(drained);
    if (this.#worker) await drained;
    await Promise.all([this.#redis?.stop(), ...this.#sidePorts.map(({ server }) => server.close())]);
  }

  #addSidePort(port: number, setting: string): void {
    const server = new HttpServer(this.#logger);
    serveProbes(server.app, this);
    serveMetrics(server.app, this.#registry);
    this.#sidePorts.push({ server, port, setting });
  }
}
