import { Refusal } from "@fnq/protocol";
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
