import type { ChildProcess } from "node:child_process";
import { Budget } from "@fnq/budget";
import { type BundleObserver, Bundles } from "@fnq/bundler";
import { type Compilation, Compiler, diagnosticError, locateError, locatePythonError, sourceOf } from "@fnq/compiler";
import { Egress, type EgressObserver } from "@fnq/egress";
import {
  type Callable,
  type CompiledRun,
  type Declined,
  ended,
  type EngineResult,
  itemResult,
  type Stop,
  type LoadedRun,
  type PackageImport,
  timeoutError,
} from "@fnq/engine";
import { IsolateEngine, type IsolateObserver } from "@fnq/isolate";
import { type EngineName, MiB, type Outcome, type RunError } from "@fnq/protocol";
import type { SandboxObserver } from "@fnq/sandbox";
import type { Settings } from "@fnq/settings";
import { HostedRun, type RunHooks } from "./hosted-run.ts";
import { Sandboxes } from "./sandboxes.ts";

export type ExecutorObserver = IsolateObserver & EgressObserver & SandboxObserver & BundleObserver;

interface EngineAnswer {
  result: EngineResult | Declined;
  engine?: EngineName;
}

/** Starting a compiler thread is our cost, so a short timeout is not spent on it. */
const MIN_COMPILE_MS = 3000;

/** The rest of WORKER_MEMORY_MB is for the worker's own process, and the inputs and outcomes that pass through it. */
const ENGINES_PART = 0.7;

const ISOLATE_OFFER =
  ' An isolate has all that this code imports: send "engine": "isolate", or have the operator set IMPORTS_ENGINE.';

/** Takes one run from its request to its outcome. It knows nothing of queues. */
export class Executor {
  /** The bytes that each tenant's runs take in runners and local sandboxes. Both engines keep it up to date. */
  readonly memory: Budget;
  readonly #settings: Settings;
  readonly #compiler = new Compiler();
  readonly #egress: Egress;
  readonly #isolates: IsolateEngine;
  readonly #bundles: Bundles;
  readonly #sandboxes: Sandboxes;
  readonly #unanswered = new Set<Promise<void>>();

  /** `firstRunner` is from `spawnRunner`, for a caller that started one while it was still loading. */
  constructor(settings: Settings, observer: ExecutorObserver = {}, firstRunner?: ChildProcess) {
    this.#settings = settings;
    this.#egress = new Egress(settings, observer);
    this.memory = new Budget(Math.floor(settings.WORKER_MEMORY_MB * ENGINES_PART) * MiB);
    this.#isolates = new IsolateEngine(settings, this.memory, observer, firstRunner);
    this.#bundles = new Bundles(settings, this.memory, this.#egress, observer);
    this.#sandboxes = new Sandboxes(settings, this.memory, this.#egress, observer);
  }

  /** Starts the isolates ahead of the first run. Throws a `StartError` when an engine cannot work. */
  async keepWarm(): Promise<void> {
    this.#sandboxes.checkSettings();
    await this.#isolates.keepWarm();
  }

  get healthy(): boolean {
    return this.#isolates.healthy;
  }

  /** Whatever the function does becomes part of the outcome. This rejects only for a fault of fnq's own. */
  async execute(run: LoadedRun, hooks: RunHooks): Promise<Outcome | Declined> {
    const host = new HostedRun(run, hooks, this.#settings, this.#egress);
    const { result, engine } = await this.#inEngine(run, host);
    if ("declined" in result) return result;
    const outcome = await host.finish(result, engine);
    const unanswered = host.closeNetwork(outcome);
    if (unanswered) {
      this.#unanswered.add(unanswered);
      void unanswered.then(() => this.#unanswered.delete(unanswered));
    }
    return outcome;
  }

  /**
   * Tries a slice's items in an isolate. Resolves to the outcomes of those that succeeded there, by their places.
   * The others are as if they had never run.
   */
  async trySlice(slice: LoadedRun, { stop }: RunHooks): Promise<(Outcome | undefined)[] | Declined> {
    const newHost = (): HostedRun => new HostedRun(slice, { stop }, this.#settings, this.#egress);
    const { result, engine } = await this.#inEngine(slice, newHost());
    if ("declined" in result) return result;
    const { items = [] } = result;
    const outcomes = items.slice(0, slice.items?.length).map(async (item, place) => {
      const outcome = item && (await newHost().finish(itemResult(result, item, place), engine));
      return outcome && !outcome.error ? outcome : undefined;
    });
    return Promise.all(outcomes);
  }

  /** Resolves when the requests that finished runs left behind have been answered. */
  async settled(): Promise<void> {
    await Promise.all([...this.#unanswered, this.#sandboxes.settled()]);
  }

  async close(): Promise<void> {
    await Promise.all([
      this.#isolates.close(),
      this.#bundles.close(),
      this.#sandboxes.close(),
      this.#compiler.close(),
      this.#egress.close(),
    ]);
  }

  async #inEngine(run: LoadedRun, host: HostedRun): Promise<EngineAnswer> {
    const compilation = await this.#compile(run, host.stop);
    if ("code" in compilation) return { result: ended(compilation) };
    const { result, engine } = await this.#start(run, compilation, host);
    if ("declined" in result || compilation.warnings.length === 0) return { result, engine };
    return { result: { ...result, warnings: [...compilation.warnings, ...(result.warnings ?? [])] }, engine };
  }

  async #start(run: LoadedRun, compilation: Compilation, host: HostedRun): Promise<EngineAnswer> {
    const { tenant, spec, credentials, startBy, items } = run;
    const engine = compilation.engine === "isolate" ? "isolate" : this.#sandboxes.provider;
    const { program } = compilation;
    const rejection = diagnosticError(spec.code, compilation);
    if (rejection) return { result: ended(rejection), engine };
    if (!program) throw new Error("The compiler gave neither a program nor a reason.");
    if (items && (engine !== "isolate" || program.packageImports?.length)) return { result: { runMs: 0, cpuMs: 0 } };

    const { profile, timeoutMs, packages, limits } = spec;
    // The compiler has turned TypeScript into JavaScript.
    const language = spec.language === "python" ? "python" : "javascript";
    const env = profile === "agent" ? "{}" : JSON.stringify(credentials.env);
    const callable = this.#callable(run);
    const inputs = callable ? [...run.inputs, JSON.stringify({ callable })] : run.inputs;
    const compiled = {
      tenant,
      profile,
      timeoutMs,
      limits,
      startBy,
      inputs,
      items,
      env,
      source: program.source,
      reusableSource: program.reusableSource,
      bindings: JSON.stringify(program.bindings),
    };
    const result = await (engine === "isolate"
      ? this.#inIsolate(compiled, packages, program.packageImports, host)
      : this.#sandboxes.run(
          { ...compiled, language, packages, runtime: program.runtime, sim: spec.sim !== undefined, callable },
          host,
        ));
    if ("declined" in result) return { result };
    if (result.error?.code === "sandbox_disabled" && compilation.isolateWouldDo) result.error.message += ISOLATE_OFFER;
    const locate = language === "python" ? locatePythonError : locateError;
    return { result: result.error ? { ...result, error: locate(spec, program, result.error) } : result, engine };
  }

  /** Absent for a request with neither `tools` nor `apis`. */
  #callable({ spec: { tools }, credentials: { apis } }: LoadedRun): Callable | undefined {
    if (!tools && !apis) return undefined;
    return { tools, apis: apis !== undefined, toolBytes: this.#settings.MAX_TOOL_BYTES };
  }

  #inIsolate(
    compiled: CompiledRun,
    packages: string[],
    imports: PackageImport[] | undefined,
    host: HostedRun,
  ): Promise<EngineResult | Declined> {
    if (!imports?.length) return this.#isolates.run(compiled, host);
    const { tenant, startBy } = compiled;
    return this.#bundles.get({ tenant, packages, imports, startBy }, host).then((got) => {
      if ("source" in got) return this.#isolates.run(compiled, host, got);
      return "declined" in got ? got : ended(got);
    });
  }

  async #compile({ tenant, spec, credentials }: LoadedRun, stop: Stop): Promise<Compilation | RunError> {
    const { timeoutMs } = spec;
    let signal: AbortSignal | undefined;
    try {
      return await this.#compiler.compile(sourceOf(spec, credentials, this.#settings.IMPORTS_ENGINE), tenant, () => {
        return (signal = AbortSignal.any([stop.signal, AbortSignal.timeout(Math.max(timeoutMs, MIN_COMPILE_MS))]));
      });
    } catch (error) {
      if (!signal?.aborted) throw error;
      return stop.reason ?? timeoutError(timeoutMs);
    }
  }
}
