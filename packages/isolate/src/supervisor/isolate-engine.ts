import type { ChildProcess } from "node:child_process";
import type { Budget } from "@fnq/budget";
import {
  type Declined,
  ended,
  type CompiledRun,
  type EngineResult,
  memoryLimitError,
  type RunHost,
  workerLostError,
} from "@fnq/engine";
import type { RunError } from "@fnq/protocol";
import pLimit from "p-limit";
import type { IsolateObserver, IsolateSettings, RunnerEnd } from "./options.ts";
import { RunnerPool } from "./runner-pool.ts";
import type { DispatchEnd } from "./runner-process.ts";

const SUSPECTS_AT_ONCE = 4;

/** Runs JavaScript in isolates, and sees each run through the loss of the process that held it. */
export class IsolateEngine {
  readonly #settings: IsolateSettings;
  readonly #pool: RunnerPool;
  readonly #suspects = pLimit(SUSPECTS_AT_ONCE);
  #closed = false;

  constructor(settings: IsolateSettings, _memory: Budget, observer: IsolateObserver = {}, firstRunner?: ChildProcess) {
    this.#settings = settings;
    this.#pool = new RunnerPool(settings, observer, firstRunner);
  }

  keepWarm(): Promise<void> {
    return this.#pool.keepWarm();
  }

  get healthy(): boolean {
    return this.#pool.healthy;
  }

  /**
   * When a runner dies, nothing says which run killed it. The runs that were busy at the time, and
   * any that is lost twice, are repeated alone. One that kills a runner of its own is the culprit.
   */
  async run(compiled: CompiledRun, host: RunHost): Promise<EngineResult | Declined> {
    let alone = false;
    for (let losses = 0; !this.#closed;) {
      const attempt: DispatchEnd = await (alone
        ? this.#runAlone(compiled, host)
        : this.#pool.forTenant(compiled.tenant).run(compiled, host));
      if (attempt.type === "done") return attempt.result;
      if (host.stop.reason) return ended(host.stop.reason);
      if (attempt.type === "returned") continue;

      const mayBeGuilty: boolean = attempt.cause !== "killed" && (alone || attempt.busy);
      if (alone) {
        if (mayBeGuilty) this.#pool.quarantine(compiled.tenant);
        return ended(this.#verdict(attempt.cause));
      }
      if (attempt.started && !(await host.mayRepeat())) {
        if (mayBeGuilty) this.#pool.quarantine(compiled.tenant);
        return ended(workerLostError());
      }
      alone = ++losses > 1 || mayBeGuilty;
    }
    return ended(this.#verdict("killed"));
  }

  close(): Promise<void> {
    this.#closed = true;
    return this.#pool.close();
  }

  #runAlone(compiled: CompiledRun, host: RunHost): Promise<DispatchEnd> {
    const { promise, resolve } = Promise.withResolvers<DispatchEnd>();
    let waiting = true;
    host.stop.listen(() => waiting && resolve({ type: "returned" }));
    void this.#suspects(async () => {
      waiting = false;
      if (this.#closed || host.stop.reason) return resolve({ type: "returned" });
      const runner = this.#pool.alone();
      resolve(await runner.run(compiled, host));
      runner.kill("dismissed");
    });
    return promise;
  }

  #verdict(cause: RunnerEnd["cause"]): RunError {
    switch (cause) {
      case "out_of_memory":
        return memoryLimitError(this.#settings.ISOLATE_MEMORY_MB, "ISOLATE_MEMORY_MB");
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
}
