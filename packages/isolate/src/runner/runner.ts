import type { CompiledRun } from "@fnq/engine";
import { MiB } from "@fnq/protocol";
import { type FromRunner, HEARTBEAT_MS, type RunnerConfig, type ToRunner } from "../messages.ts";
import type { AssignedRun, RunOwner } from "./assigned-run.ts";
import { FreshContextRun } from "./fresh-context-run.ts";
import { HostTime } from "./host-time.ts";
import { ownAllBytes } from "./host/own-bytes.ts";
import { IsolatePool } from "./isolate-pool.ts";
import { Outbox } from "./outbox.ts";
import { ReusePolicy } from "./reuse-policy.ts";
import { ReusedContextRun, type ReuseEnd } from "./reused-context-run.ts";
import { StartQueue } from "./start-queue.ts";

const MEMORY_CHECK_MS = 50;
/** Above this share of the runner's memory, idle isolates go and new runs wait. */
const CROWDED = 0.6;
/** How long a message may wait for others. A tenant with a backlog here loses little by it. */
const GATHER_MS = { usual: 15, backlogged: 35 };
const FEW_RUNS = 8;

/** Everything in one runner process: the runs that it holds, its isolates, and the watch on its memory. */
export class Runner implements RunOwner {
  readonly config: RunnerConfig;
  readonly pool: IsolatePool;
  readonly #runs = new Map<number, AssignedRun>();
  readonly #queue = new StartQueue<AssignedRun>(() => this.#hasRoom());
  readonly #reuse = new ReusePolicy();
  readonly #hostTime = new HostTime();
  readonly #outbox: Outbox;
  readonly #outOfMemory: () => void;
  #crowded = false;
  #wedged = false;

  constructor(config: RunnerConfig, transmit: (messages: FromRunner[]) => void, outOfMemory: () => void) {
    this.config = config;
    this.#outbox = new Outbox(transmit);
    this.pool = new IsolatePool(config.isolateMemoryMb, config.limits, (config.runnerMemoryMb * MiB) / 4, {
      isolatesInUse: () => this.#runs.size - this.#queue.waiting,
      hasTime: () => !this.#queue.flowing,
    });
    this.#outOfMemory = outOfMemory;
    setInterval(() => this.#runs.size > 0 && this.send({ type: "heartbeat" }), HEARTBEAT_MS);
    setInterval(() => this.#checkMemory(), MEMORY_CHECK_MS);
  }

  receive(message: ToRunner): void {
    const { id } = message;
    switch (message.type) {
      case "run":
        return this.#admit(id, message.compiled, this.#reuse.shouldTry(message.compiled));
      case "stop":
        return this.#runs.get(id)?.stop(message.error);
      case "reply":
        return this.#runs.get(id)?.reply(message.requestId, ownAllBytes(message.reply));
    }
  }

  send(message: FromRunner): void {
    this.#outbox.add(message, this.#maxDelayMs(message));
  }

  paused(run: AssignedRun): void {
    this.#queue.makeWay(run);
  }

  busy(run: AssignedRun, busy: boolean): void {
    this.#queue.setBusy(run, busy);
  }

  servedCall(tenant: string, startedAt: number): void {
    if (this.#hostTime.charge(tenant, startedAt, performance.now())) this.#outbox.sendNow({ type: "hogged", tenant });
  }

  wedged(tenant: string): void {
    this.#wedged = true;
    this.send({ type: "wedged", tenant });
    this.pool.clear();
    for (const { id } of this.#queue.takeAll()) {
      this.#runs.delete(id);
      this.send({ type: "returned", id });
    }
  }

  /** A message waits for others only while enough runs are in line to keep the runner busy until new ones come. */
  #maxDelayMs(message: FromRunner): number {
    if (!this.#queue.flowing || this.#queue.waiting < FEW_RUNS) return 0;
    const run = "id" in message ? this.#runs.get(message.id) : undefined;
    return run && this.#queue.waitingOf(run.compiled.tenant) >= FEW_RUNS ? GATHER_MS.backlogged : GATHER_MS.usual;
  }

  #admit(id: number, compiled: CompiledRun, tryReuse: boolean): void {
    if (this.#wedged) return this.send({ type: "returned", id });
    const run = tryReuse
      ? new ReusedContextRun(id, compiled, this, this.#reusedRunEnded)
      : new FreshContextRun(id, compiled, this, this.#freshRunEnded);
    this.#runs.set(id, run);
    this.#queue.add(run);
  }

  readonly #freshRunEnded = (run: FreshContextRun, warm: boolean): void => {
    this.#reuse.ranFresh(run.compiled, warm);
    this.#release(run);
  };

  readonly #reusedRunEnded = (run: ReusedContextRun, end: ReuseEnd): void => {
    if (this.#runs.get(run.id) !== run) return;
    this.#reuse.tried(run.compiled, end, run.warm);
    this.#release(run);
    if (end === "failed" || end === "too long") this.#admit(run.id, run.compiled, false);
  };

  #release(run: AssignedRun): void {
    this.#runs.delete(run.id);
    this.#queue.remove(run);
  }

  #hasRoom(): boolean {
    return !this.#crowded || this.#runs.size === this.#queue.waiting;
  }

  #checkMemory(): void {
    if (this.#runs.size === 0 && !this.#crowded) return;
    const share = process.memoryUsage.rss() / (this.config.runnerMemoryMb * MiB);
    if (share > 1) return this.#outOfMemory();
    this.#crowded = share > CROWDED;
    if (this.#crowded) this.pool.clear();
    for (const run of this.#runs.values()) run.checkMemory();
    this.#queue.startNext();
  }
}
