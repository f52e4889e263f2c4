import { setTimeout as sleep } from "node:timers/promises";
import { Executor } from "@fnq/executor";
import { failure, type Outcome } from "@fnq/protocol";
import { Consumer, type LeasedRun, type Keyring, type StoreOptions } from "@fnq/queue";
import type { Settings } from "@fnq/settings";
import { type MetricsRegistry, type RunTelemetry, WorkerTelemetry } from "@fnq/telemetry";
import type { Logger } from "pino";

export interface WorkerOptions {
  /** Unique to this process, and free of spaces and slashes. */
  id: string;
  settings: Settings;
  logger: Logger;
  store: StoreOptions;
  keyring: Keyring;
  registry: MetricsRegistry;
  runs: RunTelemetry;
}

/** The worker role: the queue's consumer, joined to the executor. */
export class Worker {
  readonly #telemetry: WorkerTelemetry;
  readonly #executor: Executor;
  readonly #consumer: Consumer;

  constructor({ id, settings, logger, store, keyring, registry, runs }: WorkerOptions) {
    this.#telemetry = new WorkerTelemetry(registry, logger, runs, () => ({
      slots: settings.WORKER_CONCURRENCY,
      slotsInUse: this.#consumer.slotsInUse,
    }));
    this.#executor = new Executor(settings, this.#telemetry.executorObserver);
    this.#consumer = new Consumer({
      ...store,
      keyring,
      workerId: id,
      concurrency: settings.WORKER_CONCURRENCY,
      execute: (run) => this.#execute(run),
      finished: (run, outcome, queuedMs) => this.#telemetry.finished(run, outcome, queuedMs),
    });
  }

  notReady(): string | undefined {
    if (!this.#consumer.ready)
      return "The worker is not taking runs: it is starting, or Redis is not reachable (REDIS_URL).";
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

  async #execute(run: LeasedRun): Promise<Outcome> {
    const { attempts } = run;
    try {
      const outcome = await this.#executor.execute({ ...(await run.loaded) }, run);
      if ("declined" in outcome) throw new Error("it had no room");
      return outcome;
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
