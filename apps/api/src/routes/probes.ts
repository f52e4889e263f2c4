import { Refusal } from "@fnq/protocol";
import { HttpMetrics, METRICS_CONTENT_TYPE, type MetricsRegistry } from "@fnq/telemetry";
import type { FastifyInstance } from "fastify";

export interface Probes {
  /** What the process is waiting for, unless it is ready. */
  notReady(): string | undefined;
}

export function serveProbes(app: FastifyInstance, probes: Probes): void {
  app.get("/healthz", () => ({ status: "ok" }));
  app.get("/readyz", () => {
    const reason = probes.notReady();
    if (reason) throw new Refusal("unavailable", reason);
    return { status: "ready" };
  });
}

export function serveMetrics(app: FastifyInstance, registry: MetricsRegistry): void {
  app.get("/metrics", async (_, reply) => reply.type(METRICS_CONTENT_TYPE).send(await registry.scrape()));
}

/** Counts the answers of the routes that are added after this, and the requests that match none. */
export function countRequests(app: FastifyInstance, registry: MetricsRegistry): void {
  const metrics = new HttpMetrics(registry);
  app.addHook("onRoute", ({ url }) => metrics.declare(url));
  app.addHook("onResponse", (request, reply, done) => {
    metrics.answered(reply.statusCode, reply.elapsedTime, request.routeOptions.url);
    done();
  });
}
