import type { ExecutorObserver } from "@fnq/executor";
import { ENGINES, type Outcome, PROFILES } from "@fnq/protocol";
import type { ReleaseReason } from "@fnq/queue";
import type { Logger } from "pino";
import { observeBundles } from "./bundle-telemetry.ts";
import { observeEgress } from "./egress-telemetry.ts";
import { observeIsolates } from "./isolate-telemetry.ts";
import type { MetricsRegistry } from "./registry.ts";
import { runFields, type RunIdentity, type RunTelemetry } from "./run-telemetry.ts";
import { observeSandboxes } from "./sandbox-telemetry.ts";
import { tabulate } from "./series.ts";

const RELEASES = ["memory", "sandbox", "key", "ttl", "load", "repeat", "lost", "lost-called-out"] as const;

/** What a worker is asked at each scrape. */
export interface WorkerFigures {
  slots: number;
  slotsInUse: number;
}

function declare(registry: MetricsRegistry) {
  const waits = registry.histogram("fnq_run_queue_wait_seconds", "How long the runs that a worker ended had waited.");
  const durations = registry.histogram("fnq_run_duration_seconds", "How long runs took in their engine.");
  const cpu = registry.counter("fnq_run_cpu_seconds_total", "CPU time that functions have used.");
  const starts = registry.counter("fnq_engine_starts_total", "Runs, by whether an isolate or session was ready.");
  const releases = registry.counter("fnq_runs_released_total", "Runs that this worker gave back to the queue.");
  return {
    releases: tabulate(RELEASES, (reason) => releases.series({ reason })),
    waits: tabulate(PROFILES, (profile) => waits.series({ profile })),
    engines: tabulate(ENGINES, (engine) => ({
      durations: tabulate(PROFILES, (profile) => durations.series({ profile, engine })),
      cpu: cpu.series({ engine }),
    })),
    starts: tabulate(ENGINES, (engine) => tabulate(["warm", "cold"], (start) => starts.series({ engine, start }))),
    slots: registry.gauge("fnq_worker_slots", "Runs that this worker may hold (WORKER_CONCURRENCY).").series(),
    slotsInUse: registry.gauge("fnq_worker_slots_in_use", "Runs that this worker holds.").series(),
  };
}

/** Counts and logs what happens inside a worker. */
export class WorkerTelemetry {
  readonly executorObserver: Required<ExecutorObserver>;
  readonly #logger: Logger;
  readonly #runs: RunTelemetry;
  readonly #series: ReturnType<typeof declare>;

  constructor(registry: MetricsRegistry, logger: Logger, runs: RunTelemetry, figures: () => WorkerFigures) {
    const series = declare(registry);
    this.#logger = logger;
    this.#runs = runs;
    this.#series = series;
    this.executorObserver = {
      ...observeSandboxes(registry, logger, series.starts),
      ...observeBundles(registry),
      ...observeIsolates(registry, logger),
      ...observeEgress(registry),
    };
    registry.beforeScrape(() => {
      const { slots, slotsInUse } = figures();
      series.slots.value = slots;
      series.slotsInUse.value = slotsInUse;
    });
  }

  finished(run: RunIdentity, outcome: Outcome, queuedMs: number): void {
    const { profile } = run.head;
    this.#runs.ended(run, outcome, queuedMs);
    this.#series.waits[profile].observe(queuedMs);
    // Code that was turned down before it started would pass for very fast runs.
    if (!outcome.engine || outcome.runMs === 0) return;
    const { durations, cpu } = this.#series.engines[outcome.engine];
    durations[profile].observe(outcome.runMs);
    cpu.value += outcome.cpuMs / 1000;
    if (outcome.warm !== undefined) this.#series.starts.isolate[outcome.warm ? "warm" : "cold"].value++;
  }

  /** The worker started the run again by itself, as the process that was running it had ended. */
  repeated(run: RunIdentity, times: number): void {
    this.#runs.repeated(run, "runner", times);
  }

  released(reason: ReleaseReason): void {
    if (this.#series.releases[reason].value++ === 0 && reason === "key")
      this.#logger.error("A run's secrets were encrypted with a key that is not in this worker's ENCRYPTION_KEY");
  }

  /** A fault of fnq's own. */
  broke(run: RunIdentity, error: unknown): void {
    this.#logger.error({ ...runFields(run), err: error }, "A run could not be executed");
  }
}
