import { MiB } from "@fnq/protocol";
import { Producer, type QueueOptions } from "@fnq/queue";
import type { Settings } from "@fnq/settings";
import { type MetricsRegistry, reportQueueFigures, reportTransfers } from "@fnq/telemetry";
import type { Logger } from "pino";
import { Access } from "./access.ts";
import { Checker } from "./checker.ts";
import { HttpServer } from "./http-server.ts";
import { OpenRequests } from "./open-requests.ts";
import { serveBatches } from "./routes/batches.ts";
import { serveCheck } from "./routes/check.ts";
import { serveEvents } from "./routes/events.ts";
import { serveGenerate } from "./routes/generate.ts";
import { serveHistory } from "./routes/history.ts";
import { serveOpenApi } from "./routes/openapi.ts";
import { servePlayground } from "./routes/playground.ts";
import { countRequests, type Probes, serveMetrics, serveProbes } from "./routes/probes.ts";
import { serveRuns } from "./routes/runs.ts";
import { serveSim } from "./routes/sim.ts";
import type { Services } from "./services.ts";
import { Transfers } from "./transfers.ts";
import { readBodies } from "./uploads.ts";
import { WandMetrics } from "./wand/wand-metrics.ts";
import { Wand } from "./wand/wand.ts";

/** With these, and the garbage that they leave, the process stays under 1 GB. */
const TRANSFER_BYTES = 320 * MiB;

export interface ApiOptions {
  settings: Settings;
  logger: Logger;
  queue: QueueOptions;
  /** Of the whole process, which may hold a worker too. */
  probes: Probes;
  registry: MetricsRegistry;
}

/** The API role. It validates, queues and waits, and never runs code. */
export class Api {
  readonly #services: Services;
  readonly #server: HttpServer;

  constructor({ settings, logger, queue, probes, registry }: ApiOptions) {
    const access = new Access(settings);
    const producer = new Producer(queue, settings);
    const checker = new Checker(producer, settings);
    const services = {
      settings,
      access,
      producer,
      transfers: new Transfers(Math.max(TRANSFER_BYTES, 8 * settings.MAX_REQUEST_BYTES, 8 * settings.MAX_RESULT_BYTES)),
      open: new OpenRequests(),
      checker,
      wand: Wand.from(settings, checker, new WandMetrics(registry)),
    };
    this.#services = services;
    this.#server = new HttpServer(logger);

    const { app } = this.#server;
    app.decorateRequest("caller", "");
    app.addHook("onRequest", ({ headers }, _, done) => {
      access.checkOrigin(headers);
      done();
    });
    readBodies(app, services.transfers, settings.MAX_REQUEST_BYTES);
    serveProbes(app, probes);
    servePlayground(app, services);
    countRequests(app, registry);
    reportQueueFigures(registry, services.producer, settings);
    reportTransfers(registry, services.transfers);
    serveOpenApi(app);
    serveSim(app, services);
    void app.register(async (keyed) => {
      keyed.addHook("onRequest", (request, _, done) => {
        request.caller = access.caller(request.headers);
        done();
      });
      serveRuns(keyed, services);
      serveBatches(keyed, services);
      serveHistory(keyed, services);
      serveEvents(keyed, services);
      serveCheck(keyed, services);
      serveGenerate(keyed, services);
      serveMetrics(keyed, registry);
    });
  }

  notReady(): string | undefined {
    return this.#services.producer.ready ? undefined : "Redis is not reachable (REDIS_URL).";
  }

  /** Resolves to the API's URL. Until {@link open}, it answers that it is not ready. */
  listen(): Promise<string> {
    const { HOST, PORT } = this.#services.settings;
    return this.#server.listen(HOST, PORT, "PORT");
  }

  /** Resolves once Redis answers. */
  open(): Promise<void> {
    return this.#services.producer.open();
  }

  /** Finishes the open requests. When `hurry` resolves, callers that still wait get their runs as they stand. */
  async close(hurry: Promise<unknown>): Promise<void> {
    const { open, producer, checker, wand, transfers } = this.#services;
    void hurry.then(() => open.endAll());
    await this.#server.close(hurry);
    transfers.close();
    await Promise.all([producer.close(), checker.close(), wand?.close()]);
  }
}
