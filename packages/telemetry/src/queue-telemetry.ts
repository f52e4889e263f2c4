import { setTimeout as sleep } from "node:timers/promises";
import { failure } from "@fnq/protocol";
import type { Producer, QueueObserver } from "@fnq/queue";
import type { Settings } from "@fnq/settings";
import type { Logger } from "pino";
import type { MetricsRegistry } from "./registry.ts";
import type { RunTelemetry } from "./run-telemetry.ts";
import type { Tally } from "./series.ts";

/** A scrape matters most when Redis hangs, so it waits for Redis no longer than this. */
const SCRAPE_TIMEOUT_MS = 2000;

/** Returns a maker of observers: one for each of the process's roles. */
export function observeQueue(
  registry: MetricsRegistry,
  logger: Logger,
  runs: RunTelemetry,
): (role: string) => QueueObserver {
  const connections = registry.gauge("fnq_redis_connected", "1 while the role is connected to Redis, and otherwise 0.");
  const losses = registry.counter("fnq_redis_disconnects_total", "Times that the connection to Redis was lost.");
  const errors = registry.counter("fnq_queue_errors_total", "Queue operations that failed while Redis was connected.");

  return (role) => {
    const [connected, lost, failed] = [connections.series({ role }), losses.series({ role }), errors.series({ role })];
    return {
      incident: ({ error, ...run }) => (error ? runs.ended(run, failure(error)) : runs.repeated(run, "worker")),
      connection: (up, error) => {
        if (up) logger[lost.value > 0 ? "info" : "debug"]({ role }, "Connected to Redis");
        else logger.warn({ role, cause: error?.message }, "Redis is not reachable");
        if (!up && connected.value) lost.value++;
        connected.value = Number(up);
      },
      error: (error) => {
        failed.value++;
        logger.error({ role, err: error }, "A queue operation failed");
      },
    };
  };
}

async function readFigures(producer: Producer) {
  const askedAt = performance.now();
  const [queue, servers] = await Promise.all([producer.figures(), producer.redisMemory()]);
  // A cluster is out of memory when any of its servers is.
  const fullness = ({ usedBytes, limitBytes }: (typeof servers)[number]): number => usedBytes / (limitBytes || 2 ** 53);
  const [memory = { usedBytes: NaN, limitBytes: NaN }] = servers.sort((a, b) => fullness(b) - fullness(a));
  return { ...queue, memory, tookMs: performance.now() - askedAt };
}

type Figures = Awaited<ReturnType<typeof readFigures>>;

/** Has each scrape read the state of the whole queue. While that cannot be read it is left out, as zero would be a lie. */
export function reportQueueFigures(registry: MetricsRegistry, producer: Producer, settings: Settings): void {
  const gauge = (name: `fnq_${string}`, help: string): Tally => registry.gauge(name, help).series();
  const runs = registry.gauge("fnq_queue_runs", "Unfinished runs in the whole queue.");
  const used = registry.gauge("fnq_redis_budget_used_bytes", "What each of the budgets for Redis's memory holds.");
  const limit = registry.gauge("fnq_redis_budget_limit_bytes", "The size of each, or 0 for no limit.");
  const fullest = registry.gauge(
    "fnq_redis_budget_fullest_ratio",
    "How full each is, in the partition where it is fullest.",
  );
  const readings: [Tally, (figures: Figures) => number][] = [
    [runs.series({ state: "queued" }), ({ open, running, heldBack }) => open - running - heldBack],
    [runs.series({ state: "held_back" }), ({ heldBack }) => heldBack],
    [runs.series({ state: "running" }), ({ running }) => running],
    [gauge("fnq_queue_oldest_run_age_seconds", "The longest wait of a queued run."), (it) => it.oldestQueuedMs / 1000],
    [gauge("fnq_queue_size_bytes", "The code, inputs and logs of unfinished runs."), ({ bytes }) => bytes],
    [gauge("fnq_queue_workers", "Workers that hold a lease."), ({ workers }) => workers],
    [gauge("fnq_queue_slots", "The slots of all workers together."), ({ slots }) => slots],
    [gauge("fnq_queue_partitions", "The queues over which tenants are spread."), ({ partitions }) => partitions],
    [gauge("fnq_queue_partitions_up", "The partitions that answered."), ({ partitionsUp }) => partitionsUp],
    [used.series({ budget: "queue" }), ({ queueUsed }) => queueUsed],
    [limit.series({ budget: "queue" }), ({ queueBudget }) => queueBudget],
    [used.series({ budget: "kept" }), ({ pinned }) => pinned],
    [limit.series({ budget: "kept" }), ({ keptBudget }) => keptBudget],
    [fullest.series({ budget: "queue" }), ({ queueFullest }) => queueFullest],
    [fullest.series({ budget: "kept" }), ({ keptFullest }) => keptFullest],
    [used.series({ budget: "history" }), ({ historyUsed }) => historyUsed],
    [limit.series({ budget: "history" }), ({ historyBudget }) => historyBudget],
    [
      gauge("fnq_redis_received_bytes", "Received outcomes, which fill what the kept budget has free."),
      (it) => it.received,
    ],
    [gauge("fnq_redis_memory_used_bytes", "The fullest Redis server's used_memory."), ({ memory }) => memory.usedBytes],
    [gauge("fnq_redis_memory_limit_bytes", "Its maxmemory, or 0 for none."), ({ memory }) => memory.limitBytes],
    [gauge("fnq_redis_latency_seconds", "How long Redis took to give these figures."), ({ tookMs }) => tookMs / 1000],
  ];
  gauge("fnq_queue_limit_runs", "MAX_QUEUED_RUNS.").value = settings.MAX_QUEUED_RUNS;
  gauge("fnq_queue_limit_bytes", "MAX_QUEUED_BYTES.").value = settings.MAX_QUEUED_BYTES;

  registry.beforeScrape(async () => {
    const timedOut = sleep(SCRAPE_TIMEOUT_MS, undefined, { ref: false });
    const figures = await Promise.race([readFigures(producer).catch(() => undefined), timedOut]);
    for (const [series, read] of readings) series.value = figures ? read(figures) : NaN;
  });
}
