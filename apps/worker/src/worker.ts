import { setTimeout as sleep } from "node:timers/promises";
import type { Declined, LoadedRun } from "@fnq/engine";
import { Executor } from "@fnq/executor";
import { failure, MiB, type Outcome } from "@fnq/protocol";
import { Consumer, type LeasedRun, type QueueOptions } from "@fnq/queue";
import type { Settings } from "@fnq/settings";
import { type MetricsRegistry, reportBudget, type RunTelemetry, WorkerTelemetry } from "@fnq/telemetry";
import type { Logger } from "pino";

/** The part of WORKER_MEMORY_MB for runs' inputs, logs and outcomes. Each is copied on its way, so it takes up to twice that. */
const BUFFERS_PART = 0.08;
const MOST_BUFFERS_MB = 512;
/** A worker that could not read a run's secrets says for this long that it is not ready, which halts a rollout. */
const LACKS_KEY_MS = 30_000;

export interface WorkerOptions {
  /** Unique to this process, and free of spaces and slashes. */
  id: string;
  settings: Settings;
  logger: Logger;
  queue: QueueOptions;
  registry: MetricsRegistry;
  runs: RunTelemetry;
}

/** The worker role: the queue's consumer, joined to the executor. */
export class Worker {
  readonly #telemetry: WorkerTelemetry;
  readonly #executor: Executor;
  readonly #consumer: Consumer;
  #lackedKeyAt = -Infinity;

  constructor({ id, settings, logger, queue, registry, runs }: WorkerOptions) {
    this.#telemetry = new WorkerTelemetry(registry, logger, runs, () => ({
      slots: settings.WORKER_CONCURRENCY,
      slotsInUse: this.#consumer.slotsInUse,
    }));
    this.#executor = new Executor(settings, this.#telemetry.executorObserver);
    this.#consumer = new Consumer({
      ...queue,
      workerId: id,
      concurrency: settings.WORKER_CONCURRENCY,
      hasSandbox: settings.E2B_ENABLED || settings.LOCAL_SANDBOX_ENABLED === true,
      bufferBytes: Math.floor(Math.min(settings.WORKER_MEMORY_MB * BUFFERS_PART, MOST_BUFFERS_MB)) * MiB,
      handler: {
        execute: (run, loaded) => this.#execute(run, loaded),
        trySlice: (slice, loaded) =>
          this.#executor.trySlice(loaded, slice).catch((error) => {
            this.#telemetry.broke(slice, error);
            return [];
          }),
        finished: (run, outcome, queuedMs) => this.#telemetry.finished(run, outcome, queuedMs),
        released: (why) => {
          if (why === "key") this.#lackedKeyAt = performance.now();
          this.#telemetry.released(why);
        },
      },
    });
    reportBudget(registry, "fnq_worker_buffers", "runs' inputs, logs and outcomes", this.#consumer.buffers);
    reportBudget(registry, "fnq_worker_engines", "isolates and local sandboxes", this.#executor.memory);
  }

  notReady(): string | undefined {
    if (!this.#consumer.ready)
      return "The worker is not taking runs: it is starting, or Redis is not reachable (REDIS_URL).";
    if (performance.now() - this.#lackedKeyAt < LACKS_KEY_MS)
      return "Runs have secrets that were encrypted with a key that is not in this worker's ENCRYPTION_KEY.";
    return this.#executor.healthy ? undefined : "No runner process can be started.";
  }

  /** Starts the engines, so that no run waits for them. */
  warmUp(): Promise<void> {
    return this.#executor.keepWarm();
  }

  /** Resolves once Redis answers and runs are being taken. */
  open(): Promise<void> {
    return this.#consumer.open();
  }

  /** Finishes the runs that it has, and after `timeoutMs` hands back those that are left. */
  async close(timeoutMs: number): Promise<void> {
    const outOfTime = sleep(timeoutMs, undefined, { ref: false });
    await this.#consumer.drain(timeoutMs);
    await Promise.race([this.#executor.settled(), outOfTime]);
    await Promise.all([this.#executor.close(), this.#consumer.close()]);
  }

  async #execute(run: LeasedRun, loaded: LoadedRun): Promise<Outcome | Declined> {
    const { attempts } = run;
    try {
      return await this.#executor.execute(loaded, run);
    } catch (error) {
      this.#telemetry.broke(run, error);
      return failure({
        code: "worker_lost",
        message: `The worker could not execute the run: ${(error as Error).message}.`,
      });
    } finally {
      if (run.attempts > attempts) this.#telemetry.repeated(run, run.attempts - attempts);
    }
  }
}
