import type { MetricsRegistry } from "./registry.ts";
import type { Durations, Family, Tally } from "./series.ts";

/** Prometheus cannot see a series rise from nothing, so the statuses that alerts look for start at zero. */
const DECLARED_STATUSES = [200, 429, 503];
const NO_ROUTE = "unmatched";

interface RouteSeries {
  statuses: Map<number, Tally>;
  durations: Durations;
}

/** Counts requests by their route's pattern. A path holds a caller's text, and never becomes a label. */
export class HttpMetrics {
  readonly #requests: Family<Tally>;
  readonly #durations: Family<Durations>;
  readonly #routes = new Map<string, RouteSeries>();

  constructor(registry: MetricsRegistry) {
    this.#requests = registry.counter("fnq_http_requests_total", "Requests that the API has answered.");
    this.#durations = registry.histogram("fnq_http_request_duration_seconds", "The time to answer, waiting included.");
    this.declare(NO_ROUTE);
  }

  /** Declaring a route again changes nothing. */
  declare(route: string): void {
    const series = { statuses: new Map<number, Tally>(), durations: this.#durations.series({ route }) };
    for (const status of DECLARED_STATUSES) this.#addStatus(route, series, status);
    this.#routes.set(route, series);
  }

  /** A route that was not declared is not counted. */
  answered(status: number, ms: number, route = NO_ROUTE): void {
    const series = this.#routes.get(route);
    if (!series) return;
    (series.statuses.get(status) ?? this.#addStatus(route, series, status)).value++;
    series.durations.observe(ms);
  }

  #addStatus(route: string, { statuses }: RouteSeries, status: number): Tally {
    const tally = this.#requests.series({ route, status: String(status) });
    statuses.set(status, tally);
    return tally;
  }
}
