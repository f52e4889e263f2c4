import type { MetricsRegistry } from "@fnq/telemetry";

/** How a request to the wand ended. One whose caller left is not counted. */
export type WandResult = "passed" | "failed_check" | "failed" | "refused";

/** The series exist even while the wand is off, so that the dashboard and the alerts need not know. */
export class WandMetrics {
  readonly #requests: ReturnType<MetricsRegistry["counter"]>;

  constructor(registry: MetricsRegistry) {
    this.#requests = registry.counter("fnq_wand_requests_total", "Requests to the wand, by how they ended.");
    for (const result of ["passed", "failed_check", "failed", "refused"]) this.#requests.series({ result });
  }

  count(result: WandResult): void {
    this.#requests.series({ result }).value++;
  }
}
