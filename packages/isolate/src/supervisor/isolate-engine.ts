import type { ChildProcess } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import type { Budget } from "@fnq/budget";
import {
  type Bundle,
  type CompiledRun,
  type Declined,
  ended,
  type EngineResult,
  memoryLimitError,
  type RunHost,
  workerLostError,
} from "@fnq/engine";
import type { RunError } from "@fnq/protocol";
import pLimit from "p-limit";
import { expectedBytes } from "../channel/messages.ts";
import { isSmallBesideLargest } from "../small-tenant.ts";
import { type IsolateObserver, type IsolateSettings, memoryLimitOf, type RunnerEnd } from "./options.ts";
import { RunnerPool } from "./runner-pool.ts";
import type { SentRunEnd, IsolateRun } from "./sent-run.ts";
import { Slicer } from "./slicer.ts";

const SUSPECTS_AT_ONCE = 4;
/** A run that has found no room waits this long and tries again. If it still finds none, it is declined. */
const RETRY_MS = 40;

/** Runs JavaScript in isolates, and sees each run through the loss of the process that held it. */
export class IsolateEngine {
  readonly #settings: IsolateSettings;
  readonly #memory: Budget;
  readonly #observer: IsolateObserver;
  readonly #pool: RunnerPool;
  readonly #suspects = pLimit(SUSPECTS_AT_ONCE);
  readonly #slicer = new Slicer((compiled, host) => this.#send(compiled, host));
  #closed = false;

  constructor(settings: IsolateSettings, memory: Budget, observer: IsolateObserver = {}, firstRunner?: ChildProcess) {
    this.#settings = settings;
    this.#memory = memory;
    this.#observer = observer;
    this.#pool = new RunnerPool(settings, memory, observer, firstRunner);
  }

  keepWarm(): Promise<void> {
    return this.#pool.keepWarm();
  }

  get healthy(): boolean {
    return this.#pool.healthy;
  }

  /** Rejects with a `StartError` if runners cannot be confined. */
  run(compiled: CompiledRun, host: RunHost, bundle?: Bundle): Promise<EngineResult | Declined> {
    return bundle ? this.#send(compiled, host, bundle) : this.#slicer.run(compiled, host);
  }

  close(): Promise<void> {
    this.#closed = true;
    return this.#pool.close();
  }

  /**
   * When a runner dies, nothing says which run killed it. The runs that were busy at the time, and any that is lost
   * twice, are repeated alone. One that kills a runner of its own is the culprit.
   */
  async #send(compiled: CompiledRun, host: RunHost, bundle?: Bundle): Promise<EngineResult | Declined> {
    const run: IsolateRun = { compiled, bundle, host, memoryLimit: memoryLimitOf(compiled.limits, this.#settings) };
    const arrivedAt = performance.now();
    let alone = false;
    // Runners that are killed together are noticed one by one, so a run may be sent to each of them, and to the spare.
    let mayBeDead = this.#settings.RUNNER_PROCESSES + 1;
    for (let losses = 0; !this.#closed;) {
      const { startBy, tenant } = run.compiled;
      if (startBy !== undefined && Date.now() >= startBy) return { declined: "ttl" };
      const end: SentRunEnd = await (alone ? this.#runAlone(run) : this.#runShared(run));
      if (end.type === "done") {
        if (end.shed) this.#observer.runShed?.();
        return end.result;
      }
      if (host.stop.reason) return ended(host.stop.reason);
      if (end.type === "returned") {
        if (end.reason === "wedged" || (end.reason === "ttl" && Date.now() >= (startBy ?? Infinity))) continue;
        if (startBy !== undefined && performance.now() - arrivedAt >= RETRY_MS) {
          this.#observer.runDeclined?.();
          return { declined: "memory" };
        }
        await sleep(RETRY_MS);
        continue;
      }
      if (end.cause === "unconfined") throw this.#pool.startError();
      if (end.cause === "killed" && !end.started && mayBeDead-- > 0) continue;

      const mayBeGuilty: boolean = end.cause !== "killed" && (alone || end.busy);
      if (alone || (end.started && !(await host.mayRepeat()))) {
        if (mayBeGuilty) this.#pool.quarantine(tenant);
        return ended(alone ? verdict(run, end.cause) : workerLostError());
      }
      // Its first attempt is on record, so it cannot go back to the queue as a run that never started.
      if (end.started) run.compiled = { ...compiled, startBy: undefined };
      alone = ++losses > 1 || mayBeGuilty;
    }
    return ended(verdict(run, "killed"));
  }

  async #runShared(run: IsolateRun): Promise<SentRunEnd> {
    const { tenant } = run.compiled;
    if (!this.#hasRoom(run)) return { type: "returned", reason: "memory" };
    const runner = this.#pool.forTenant(tenant);
    const end = await runner.run(run);
    if (end.type === "returned" && end.reason === "memory") this.#pool.hadNoRoom(runner, tenant);
    return end;
  }

  /** Idle runners keep the budget from ever being empty, so a tenant that holds nothing needs only what is free. */
  #hasRoom({ compiled, bundle }: IsolateRun): boolean {
    const memory = this.#memory;
    const bytes = expectedBytes(compiled, bundle?.source.length);
    if (memory.hasRoom(compiled.tenant, bytes) || isSmallBesideLargest(memory, compiled.tenant, bytes)) return true;
    return memory.heldBy(compiled.tenant) === 0 && Math.min(bytes, memory.limit / 4) <= memory.limit - memory.used;
  }

  #runAlone(run: IsolateRun): Promise<SentRunEnd> {
    const { promise, resolve } = Promise.withResolvers<SentRunEnd>();
    const { stop } = run.host;
    let waiting = true;
    stop.listen(() => waiting && resolve({ type: "returned", reason: "stopped" }));
    void this.#suspects(async () => {
      waiting = false;
      if (this.#closed || stop.reason) return resolve({ type: "returned", reason: "stopped" });
      const runner = this.#pool.alone();
      resolve(await runner.run(run));
      runner.kill("dismissed");
    });
    return promise;
  }
}

function verdict({ memoryLimit }: IsolateRun, cause: RunnerEnd["cause"]): RunError {
  switch (cause) {
    case "out_of_memory":
      return memoryLimitError(memoryLimit.mb, memoryLimit.setting);
    case "killed":
      return {
        code: "worker_lost",
        message: "The process running the function was killed, each time that it was tried.",
      };
    default:
      return {
        code: "runtime_error",
        message: "The function crashed or froze the JavaScript engine, also when it was run alone.",
      };
  }
}
