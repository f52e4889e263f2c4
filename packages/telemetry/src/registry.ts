// The only module that knows prom-client.
import prometheus, { type Metric } from "prom-client";
import { Durations, Family, type Series, Tally } from "./series.ts";

export const METRICS_CONTENT_TYPE: string = prometheus.Registry.PROMETHEUS_CONTENT_TYPE;

/** Gauges of prom-client's that are named like counters, which promtool rejects. Each is the sum of another. */
const MISNAMED = ["nodejs_active_handles_total", "nodejs_active_requests_total", "nodejs_active_resources_total"];

/** The metrics of one process. */
export class MetricsRegistry {
  readonly #registry = new prometheus.Registry();
  readonly #refreshers: (() => void | Promise<void>)[] = [];

  /** Adds the usual `process_*` and `nodejs_*` metrics. Node is then watched for as long as it runs. */
  includeProcess(): this {
    prometheus.collectDefaultMetrics({ register: this.#registry });
    for (const name of MISNAMED) this.#registry.removeSingleMetric(name);
    return this;
  }

  counter(name: `fnq_${string}_total`, help: string): Family<Tally> {
    return this.#add(name, help, "counter", () => new Tally());
  }

  gauge(name: `fnq_${string}`, help: string): Family<Tally> {
    return this.#add(name, help, "gauge", () => new Tally());
  }

  histogram(name: `fnq_${string}_seconds`, help: string): Family<Durations> {
    return this.#add(name, help, "histogram", () => new Durations());
  }

  /** For gauges that are read rather than kept up to date. `refresh` must not reject. */
  beforeScrape(refresh: () => void | Promise<void>): void {
    this.#refreshers.push(refresh);
  }

  async scrape(): Promise<string> {
    await Promise.all(this.#refreshers.map(async (refresh) => refresh()));
    return this.#registry.metrics();
  }

  #add<Kind extends Series>(name: string, help: string, type: string, create: () => Kind): Family<Kind> {
    const family = new Family(create);
    const values = () =>
      family.samples().map(({ suffix = "", ...sample }) => ({ ...sample, metricName: name + suffix }));
    // prom-client's own classes hash the labels at every count. Its registry asks no more of a metric than this.
    this.#registry.registerMetric({ name, get: () => ({ name, help, type, values: values() }) } as unknown as Metric);
    return family;
  }
}
