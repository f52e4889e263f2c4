import { jsonMembers } from "@fnq/json";
import type { ErrorCode, RunError, Timings } from "@fnq/protocol";

/** How a run ended, as far as Sim cares. The result is JSON text. */
export interface Ending {
  result?: string;
  error?: RunError;
  stdout: string;
  runMs: number;
}

/** Gives the names of the variables that Sim must hide, once it is known what the run has shown. */
export type SecretNames = (ending: Ending) => string[];

const STATUS: Record<ErrorCode, number> = {
  syntax_error: 422,
  unknown_reference: 422,
  import_not_allowed: 422,
  runtime_error: 422,
  result_not_serializable: 422,
  result_too_large: 422,
  memory_limit: 422,
  cpu_limit: 422,
  timeout: 408,
  workflow_deadline: 408,
  cancelled: 499,
  queue_ttl: 500,
  sandbox_disabled: 500,
  sandbox_unavailable: 500,
  package_install_failed: 500,
  worker_lost: 500,
};

export function endingOf(run: string): Ending {
  const members = jsonMembers(run);
  const read = <Value>(name: string): Value => JSON.parse(members.get(name) ?? "null") as Value;
  return {
    result: members.get("result"),
    error: read<RunError | null>("error") ?? undefined,
    stdout: read("stdout"),
    runMs: read<Timings>("timings").runMs,
  };
}

function sentence({ code, name, message, line, lineText }: RunError, timeoutMs: number): string {
  if (STATUS[code] === 408) return `Function execution timed out after ${timeoutMs}ms`;
  if (code === "cancelled") return "Function execution was cancelled";
  const what = name ? `${name}: ${message}` : message;
  if (line === undefined) return what;
  return `Line ${line}${lineText?.trim() ? ` (${lineText.trim().slice(0, 200)})` : ""}: ${what}`;
}

/** The status and the JSON text that Sim reads. `secretNames` is left out unless it is given. */
export function executeAnswer(
  ending: Ending,
  timeoutMs: number,
  secretNames: SecretNames | undefined,
): [status: number, json: string] {
  const { result = "null", error, stdout, runMs } = ending;
  const output = JSON.stringify({ stdout: stdout.replace(/\n$/, ""), executionTime: Math.round(runMs) });
  const rest = JSON.stringify({
    success: !error,
    error: error && sentence(error, timeoutMs),
    debug: error && {
      line: error.line,
      column: error.column,
      errorType: error.name ?? error.code,
      lineContent: error.lineText?.trim(),
      stack: error.stack,
    },
    __resolvedSecretNames: secretNames?.(ending),
  });
  const json = `${rest.slice(0, -1)},"output":{"result":${error ? "null" : result},${output.slice(1)}}`;
  return [error ? STATUS[error.code] : 200, json];
}
