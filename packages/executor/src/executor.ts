import { type Compilation, Compiler, diagnosticError, locateError } from "@fnq/compiler";
import { Egress, type EgressObserver } from "@fnq/egress";
import { IsolateEngine, type IsolateObserver } from "@fnq/isolate";
import type { Settings } from "@fnq/protocol";
import {
  type EngineName,
  type EngineResult,
  type Outcome,
  type RunError,
  type Stop,
  type Task,
  timeoutError,
} from "@fnq/protocol/plain";
import { Execution, type ExecutionHooks } from "./execution.ts";

export type ExecutorObserver = IsolateObserver & EgressObserver;

/** Starting a compiler thread is our cost, so a short timeout is not spent on it. */
const MIN_COMPILE_MS = 3000;

const ended = (error: RunError): EngineResult => ({ error, runMs: 0, cpuMs: 0 });

function sandboxDisabled({ spec }: Task): RunError {
  const what = spec.language === "python" ? "Python" : "JavaScript that uses import or require";
  return {
    code: "sandbox_disabled",
    message: `${what} runs in a sandbox, and none is on. The operator can set E2B_ENABLED.`,
  };
}

/** Takes one run from its request to its outcome. It knows nothing of queues. */
export class Executor {
  readonly #settings: Settings;
  readonly #compiler = new Compiler();
  readonly #egress: Egress;
  readonly #isolates: IsolateEngine;
  readonly #unanswered = new Set<Promise<void>>();

  constructor(settings: Settings, observer: ExecutorObserver = {}) {
    this.#settings = settings;
    this.#egress = new Egress(settings, observer);
    this.#isolates = new IsolateEngine(settings, observer);
  }

  /** Starts the engines ahead of the first run. Throws a `StartError` when one cannot work. */
  keepWarm(): Promise<void> {
    return this.#isolates.keepWarm();
  }

  get healthy(): boolean {
    return this.#isolates.healthy;
  }

  /** Whatever the function does becomes part of the outcome. This rejects only for a fault of fnq's own. */
  async execute(task: Task, hooks: ExecutionHooks): Promise<Outcome> {
    const execution = new Execution(task, hooks, this.#settings, this.#egress);
    const { result, engine } = await this.#run(task, execution);
    const outcome = await execution.finish(result, engine);
    const unanswered = execution.closeNetwork(outcome);
    if (unanswered) {
      this.#unanswered.add(unanswered);
      void unanswered.then(() => this.#unanswered.delete(unanswered));
    }
    return outcome;
  }

  /** Resolves when the requests that finished runs left behind have been answered. */
  async settled(): Promise<void> {
    await Promise.all(this.#unanswered);
  }

  async close(): Promise<void> {
    await Promise.all([this.#isolates.close(), this.#compiler.close(), this.#egress.close()]);
  }

  async #run(task: Task, execution: Execution): Promise<{ result: EngineResult; engine?: EngineName }> {
    const { tenant, spec, inputs, credentials } = task;
    const compilation = await this.#compile(task, execution.stop);
    if ("code" in compilation) return { result: ended(compilation) };

    const engine = compilation.engine === "isolate" ? "isolate" : undefined;
    const { program } = compilation;
    const rejection = diagnosticError(spec.code, compilation);
    if (rejection || !engine || !program) return { result: ended(rejection ?? sandboxDisabled(task)), engine };

    const { profile, timeoutMs } = spec;
    const env = profile === "agent" ? "{}" : JSON.stringify(credentials.env);
    const job = {
      tenant,
      profile,
      timeoutMs,
      inputs,
      env,
      source: program.source,
      bindings: JSON.stringify(program.bindings),
    };
    const result = await this.#isolates.run(job, execution);
    return { result: result.error ? { ...result, error: locateError(spec, program, result.error) } : result, engine };
  }

  async #compile({ spec, credentials }: Task, stop: Stop): Promise<Compilation | RunError> {
    const { code, language, profile, timeoutMs, blockNames, paramNames } = spec;
    const names = { blocks: blockNames, params: paramNames, env: Object.keys(credentials.env) };
    let signal: AbortSignal | undefined;
    try {
      return await this.#compiler.compile({ code, language, profile, names }, () => {
        return (signal = AbortSignal.any([stop.signal, AbortSignal.timeout(Math.max(timeoutMs, MIN_COMPILE_MS))]));
      });
    } catch (error) {
      if (!signal?.aborted) throw error;
      return stop.reason ?? timeoutError(timeoutMs);
    }
  }
}
