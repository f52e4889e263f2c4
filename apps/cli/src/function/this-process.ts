import type { ChildProcess } from "node:child_process";
import type { RunRequest } from "@fnq/client";
import { parseExactly } from "@fnq/client/exact-json";
import { checkResult, compile, sourceToCheck } from "@fnq/compiler";
import type { Stop } from "@fnq/engine";
import { Executor } from "@fnq/executor";
import { type CheckResult, Refusal, type Run, type RunEvent, runJson } from "@fnq/protocol";
import { readRunRequest } from "@fnq/requests";
import { readSettings } from "@fnq/settings";
import { StartError } from "@fnq/settings/start-error";
import { UsageError } from "../usage.ts";
import type { Backend, LiveOutput } from "./backend.ts";

function orUsageError<Result>(work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw error instanceof Refusal || error instanceof StartError ? new UsageError(error.message) : error;
  }
}

/** Validates a request as the API would. */
function accept(request: RunRequest) {
  return orUsageError(() => {
    const given = readSettings(process.env);
    const settings = { ...given, LOCAL_SANDBOX_ENABLED: given.LOCAL_SANDBOX_ENABLED ?? true };
    return { settings, ...readRunRequest(JSON.stringify(request), settings) };
  });
}

/** A worker's own executor and compiler, with no queue in front. */
export class ThisProcess implements Backend {
  readonly #runner: ChildProcess | undefined;

  constructor(runner: ChildProcess | undefined) {
    this.#runner = runner;
  }

  async run(request: RunRequest, output: LiveOutput, stop: Stop): Promise<Run> {
    const { settings, spec, input, credentials } = accept(request);
    const executor = orUsageError(() => new Executor(settings, {}, this.#runner));
    let attempts = 1;
    // A run that is repeated counts from zero again, and its last log is only in its outcome.
    let shown = 0;
    const emit = (event: RunEvent): void => {
      if (event.type === "yield") return output.yielded(parseExactly(event.value));
      output.log(event.text.slice(Math.max(shown - event.offset, 0)));
      shown = Math.max(shown, event.offset + event.text.length);
    };
    const beforeRepeat = async (): Promise<boolean> => Boolean(attempts++);
    try {
      const run = { tenant: "", spec, inputs: [input], credentials };
      const outcome = await executor.execute(run, { stop, emit, beforeRepeat });
      if ("declined" in outcome) throw new Error("A run with no queue to go back to was declined.");
      emit({ type: "log", offset: 0, text: outcome.stdout });
      await Promise.race([executor.settled(), new Promise((resolve) => stop.listen(resolve))]);
      return parseExactly(runJson({ id: "local", timeoutMs: spec.timeoutMs, attempts, queuedMs: 0 }, outcome)) as Run;
    } finally {
      await executor.close();
    }
  }

  async check(request: RunRequest): Promise<CheckResult> {
    return checkResult(compile(sourceToCheck(accept(request))));
  }
}
