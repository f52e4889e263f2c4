// The author's code can write to its guest's channel, so nothing from there is taken on trust.
import { cpuLimitError, type EngineResult, memoryLimitError, resultTooLargeMessage, timeoutError } from "@fnq/engine";
import { JsonLimitError, scanJson } from "@fnq/json";
import type { RunError, Warning } from "@fnq/protocol";
import { z } from "zod";
import { unavailable } from "../options.ts";
import type { ServerConfig } from "./server-config.ts";

export type Verdict = Pick<EngineResult, "result" | "error">;

/** The limits of one run: its session's, with those of its own request in their place. */
export type RunLimits = ServerConfig["limits"] & {
  timeoutMs: number;
  cpuMs?: number;
  /** What set `memoryMb`. */
  memorySetting: string;
  sessionMb: number | null;
};

const GARBLED: RunError = {
  code: "runtime_error",
  message: "The function wrote to descriptor 3, which carries its result, and garbled it.",
};

/** A guest's own bounds on an error's causes and fields keep it well within this. */
const MAX_ERROR_DEPTH = 32;

const errorCause = z.object({
  name: z.string().optional(),
  message: z.string(),
  data: z.record(z.string(), z.unknown()).optional(),
  get cause() {
    return errorCause.optional();
  },
});

const guestFailure = errorCause.extend({
  code: z.enum(["syntax_error", "runtime_error", "result_not_serializable", "result_too_large", "memory_limit"]),
  stack: z.string().optional(),
  offset: z.int().optional(),
});

const outOfMemory = (limits: RunLimits): RunError => memoryLimitError(limits.memoryMb, limits.memorySetting);
const tooLarge = (limits: RunLimits): RunError => ({
  code: "result_too_large",
  message: resultTooLargeMessage(limits.resultBytes),
});

/** `undefined` for what is not JSON. */
export function parseIfJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** The text is spliced into responses as it is, so it has to be one JSON value. */
export function checkedResult(text: string, limits: RunLimits): Verdict {
  if (Buffer.byteLength(text) > limits.resultBytes) return { error: tooLarge(limits) };
  try {
    scanJson(text, undefined, limits.jsonDepth);
  } catch (error) {
    if (!(error instanceof JsonLimitError)) return { error: GARBLED };
    const message = `result nests more than ${limits.jsonDepth} levels deep (MAX_JSON_DEPTH).`;
    return { error: { code: "result_not_serializable", message } };
  }
  // A carriage return is white space to JSON, but ends a line of an event stream.
  return text.includes("\r") ? { error: GARBLED } : { result: text };
}

export function checkedError(text: string, limits: RunLimits): Verdict {
  try {
    scanJson(text, undefined, MAX_ERROR_DEPTH);
  } catch {
    return { error: GARBLED };
  }
  const failure = guestFailure.safeParse(parseIfJson(text)).data;
  if (!failure) return { error: GARBLED };
  return { error: failure.code === "memory_limit" ? { ...failure, ...outOfMemory(limits) } : failure };
}

const guestWarning = z.object({ code: z.literal("work_dropped"), message: z.string().max(1000) });

export function checkedWarnings(text: string): Warning[] | undefined {
  const warning = guestWarning.safeParse(parseIfJson(text)).data;
  return warning && [warning];
}

/** Why the router ended a run that had given no verdict. */
export function endingError(body: string, limits: RunLimits): RunError {
  const [cause = ""] = body.split(" ", 1);
  const detail = body.slice(cause.length + 1);
  switch (cause) {
    case "timeout":
      return timeoutError(limits.timeoutMs);
    case "cpu":
      return cpuLimitError(limits.cpuMs ?? 0);
    case "memory":
      return outOfMemory(limits);
    case "machine_memory":
      return machineMemoryError(limits.sessionMb);
    case "too_large":
      return tooLarge(limits);
    case "exit":
      return { code: "runtime_error", message: `The function's process ${describeExit(Number(detail))}.` };
    default:
      return unavailable(`no process could be started. ${String(parseIfJson(detail) ?? "")}`).runError;
  }
}

function machineMemoryError(sessionMb: number | null): RunError {
  const message =
    sessionMb === null
      ? "The worker's machine ran out of memory, and its kernel ended the function."
      : `The function's E2B sandbox ran out of memory. It has ${sessionMb} MB for the runs that are in it at one time, ` +
        "and this one took most. The operator can choose a larger E2B_TEMPLATE.";
  return { code: "memory_limit", message };
}

/** A negative status is a signal. */
function describeExit(status: number): string {
  return status >= 0 ? `exited with status ${status} before it returned` : `was ended by signal ${-status}`;
}
