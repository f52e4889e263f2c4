import { type FromRunner, HEARTBEAT_MS, type RunnerConfig, type ToRunner } from "../messages.ts";
import { Execution, type ExecutionOwner } from "./execution.ts";
import { ownAllBytes } from "./host/own-bytes.ts";
import { IsolatePool } from "./isolate-pool.ts";
import { StartQueue } from "./start-queue.ts";

const MB = 1024 * 1024;
const MEMORY_CHECK_MS = 50;
/** Above this share of the runner's memory, idle isolates go and new runs wait. */
const CROWDED = 0.6;

/** Everything in one runner process: the runs that it holds, its isolates, and the watch on its memory. */
export class Runner implements ExecutionOwner {
  readonly config: RunnerConfig;
  readonly send: (message: FromRunner) => void;
  readonly pool: IsolatePool;
  readonly #executions = new Map<number, Execution>();
  readonly #queue = new StartQueue<Execution>(() => this.#hasRoom());
  readonly #outOfMemory: () => void;
  #crowded = false;
  #wedged = false;

  constructor(config: RunnerConfig, send: (message: FromRunner) => void, outOfMemory: () => void) {
    this.config = config;
    this.send = send;
    this.pool = new IsolatePool(config.isolateMemoryMb, config.limits, (config.runnerMemoryMb * MB) / 4);
    this.#outOfMemory = outOfMemory;
    setInterval(() => this.#executions.size > 0 && send({ type: "heartbeat" }), HEARTBEAT_MS);
    setInterval(() => this.#checkMemory(), MEMORY_CHECK_MS);
  }

  receive(message: ToRunner): void {
    const { id } = message;
    switch (message.type) {
      case "run": {
        if (this.#wedged) return this.send({ type: "returned", id });
        const execution = new Execution(id, message.job, this);
        this.#executions.set(id, execution);
        return this.#queue.add(execution);
      }
      case "stop":
        return this.#executions.get(id)?.stop(message.error);
      case "reply":
        return this.#executions.get(id)?.reply(message.requestId, ownAllBytes(message.reply));
    }
  }

  ended(execution: Execution): void {
    this.#executions.delete(execution.id);
    this.#queue.remove(execution);
  }

  paused(execution: Execution): void {
    this.#queue.makeWay(execution);
  }

  wedged(tenant: string): void {
    this.#wedged = true;
    this.send({ type: "wedged", tenant });
    this.pool.clear();
    for (const { id } of this.#queue.takeAll()) {
      this.#executions.delete(id);
      this.send({ type: "returned", id });
    }
  }

  #hasRoom(): boolean {
    return !this.#crowded || this.#executions.size === this.#queue.waiting;
  }

  #checkMemory(): void {
    if (this.#executions.size === 0 && !this.#crowded) return;
    const share = process.memoryUsage.rss() / (this.config.runnerMemoryMb * MB);
    if (share > 1) return this.#outOfMemory();
    this.#crowded = share > CROWDED;
    if (this.#crowded) this.pool.clear();
    for (const execution of this.#executions.values()) execution.checkMemory();
    this.#queue.startNext();
  }
}
