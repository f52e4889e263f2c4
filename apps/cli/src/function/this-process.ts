import type { ChildProcess } from "node:child_process";
import type { RunRequest } from "@fnq/client";
import { parseExactly } from "@fnq/client/exact-json";
import { checkResult, compile, sourceToCheck } from "@fnq/compiler";
import { Stop } from "@fnq/engine";
import { Executor } from "@fnq/executor";
import { type CheckResult, Refusal, type Run, type RunEvent, type RunLabels, runJson } from "@fnq/protocol";
import { type ParsedRequest, readRunRequest } from "@fnq/requests";
import { readSettings, type Settings } from "@fnq/settings";
import { StartError } from "@fnq/settings/start-error";
import { pMapIterable, pMapSkip } from "p-map";
import type { BatchPlan, FinishedLine, ItemLine } from "../batch/plan.ts";
import { UsageError } from "../usage.ts";
import type { Backend, LiveOutput } from "./backend.ts";

const asUsageError = (error: unknown, prefix = ""): unknown =>
  error instanceof Refusal || error instanceof StartError ? new UsageError(prefix + error.message) : error;

function orUsageError<Result>(work: () => Result, prefix?: string): Result {
  try {
    return work();
  } catch (error) {
    throw asUsageError(error, prefix);
  }
}

/** How many of a batch's lines run at once, unless the command says. */
const CONCURRENCY = 8;
const NO_OUTPUT: LiveOutput = { log() {}, yielded() {} };

const laidOver = (shared: RunRequest["params"], own: RunRequest["params"]): RunRequest["params"] =>
  shared && own ? { ...shared, ...own } : (own ?? shared);

const labelsOf = ({ tenant, metadata }: RunRequest): RunLabels => ({ tenant, metadata });

function localSettings(): Settings {
  const given = orUsageError(() => readSettings(process.env));
  return { ...given, LOCAL_SANDBOX_ENABLED: given.LOCAL_SANDBOX_ENABLED ?? true };
}

async function execute(executor: Executor, parsed: ParsedRequest, output: LiveOutput, stop: Stop): Promise<Run> {
  const { spec, input, credentials } = parsed;
  let attempts = 1;
  // A run that is repeated counts from zero again, and its last log is only in its outcome.
  let shown = 0;
  const emit = (event: RunEvent): void => {
    if (event.type === "yield") return output.yielded(parseExactly(event.value));
    output.log(event.text.slice(Math.max(shown - event.offset, 0)));
    shown = Math.max(shown, event.offset + event.text.length);
  };
  const beforeRepeat = async (): Promise<boolean> => Boolean(attempts++);
  const outcome = await executor
    .execute({ tenant: "", spec, inputs: [input], credentials }, { stop, emit, beforeRepeat })
    .catch((error: unknown) => Promise.reject(asUsageError(error)));
  if ("declined" in outcome) throw new Error("A run with no queue to go back to was declined.");
  emit({ type: "log", offset: 0, text: outcome.stdout });
  return parseExactly(runJson({ id: "local", timeoutMs: spec.timeoutMs, attempts, queuedMs: 0 }, outcome)) as Run;
}

/** A worker's own executor and compiler, with no queue in front. */
export class ThisProcess implements Backend {
  readonly #settings = localSettings();
  readonly #runner: ChildProcess | undefined;

  constructor(runner: ChildProcess | undefined) {
    this.#runner = runner;
  }

  async run(request: RunRequest, output: LiveOutput, stop: Stop): Promise<Run> {
    const parsed = this.#accept(request);
    const executor = this.#newExecutor();
    try {
      return { ...(await execute(executor, parsed, output, stop)), ...labelsOf(request) };
    } finally {
      await this.#close(executor, stop);
    }
  }

  async *batch(plan: BatchPlan, stop: Stop): AsyncGenerator<FinishedLine> {
    const { request, lines, concurrency = request.limits?.concurrency ?? CONCURRENCY } = plan;
    this.#accept(request);
    const executor = this.#newExecutor();
    const progress = { finished: 0, failed: 0 };
    // Each run has a stop of its own, or the listeners of all of them would pile up on the batch's.
    const running = new Set<Stop>();
    stop.listen((reason) => running.forEach((own) => own.request(reason)));

    const runLine = async (line: ItemLine): Promise<FinishedLine | typeof pMapSkip> => {
      if (stop.reason) return pMapSkip;
      const item = plan.itemOf(line);
      const [params, blocks] = (["params", "blocks"] as const).map((name) => laidOver(request[name], item[name]));
      const parsed = this.#accept({ ...request, params, blocks }, `${plan.nameOf(line)}: `);
      const own = new Stop();
      running.add(own);
      const run = await execute(executor, parsed, NO_OUTPUT, own).finally(() => running.delete(own));
      progress.finished++;
      if (run.status === "failed") progress.failed++;
      plan.onProgress(progress);
      return { line, run: { ...run, ...labelsOf(request) } };
    };
    try {
      yield* pMapIterable(lines, runLine, { concurrency, backpressure: concurrency + plan.batchSize });
    } finally {
      await this.#close(executor, stop);
    }
  }

  async check(request: RunRequest): Promise<CheckResult> {
    return checkResult(compile(sourceToCheck(this.#accept(request), this.#settings.IMPORTS_ENGINE)));
  }

  /** Validates a request as the API would. */
  #accept(request: RunRequest, errorPrefix?: string): ReturnType<typeof readRunRequest> {
    return orUsageError(() => readRunRequest(JSON.stringify(request), this.#settings), errorPrefix);
  }

  #newExecutor(): Executor {
    return orUsageError(() => new Executor(this.#settings, {}, this.#runner));
  }

  /** Requests that a function sent and did not wait for still go out, unless the user stops the command. */
  async #close(executor: Executor, stop: Stop): Promise<void> {
    await Promise.race([executor.settled(), new Promise((resolve) => stop.listen(resolve))]);
    await executor.close();
  }
}
