import type { CallRecord, ToolCall } from "./calls.ts";
import type { Warning } from "./warning.ts";

export const ERROR_CODES = [
  "syntax_error",
  "unknown_reference",
  "import_not_allowed",
  "runtime_error",
  "result_not_serializable",
  "result_too_large",
  "memory_limit",
  "cpu_limit",
  "timeout",
  "workflow_deadline",
  "queue_ttl",
  "cancelled",
  "sandbox_disabled",
  "sandbox_unavailable",
  "package_install_failed",
  "worker_lost",
] as const;
export type ErrorCode = (typeof ERROR_CODES)[number];

export const ENGINES = ["isolate", "e2b", "local"] as const;
export type EngineName = (typeof ENGINES)[number];

export const FINAL_STATUSES = ["succeeded", "failed", "cancelled"] as const;
export type FinalStatus = (typeof FINAL_STATUSES)[number];
export type RunStatus = "queued" | "running" | FinalStatus;

/** The error that led to another. */
export interface ErrorCause {
  name?: string;
  message: string;
  data?: Record<string, unknown>;
  cause?: ErrorCause;
}

/** Lines and columns count from 1, in the code as its author typed it. */
export interface RunError {
  code: ErrorCode;
  message: string;
  name?: string;
  line?: number;
  column?: number;
  lineText?: string;
  stack?: string;
  /** A thrown error's own enumerable fields. */
  data?: Record<string, unknown>;
  cause?: ErrorCause;
}

export interface Timings {
  queuedMs: number;
  runMs: number;
  cpuMs: number;
}

/** What a request said of whose run it is. */
export interface RunLabels {
  tenant?: string;
  workflowId?: string;
  name?: string;
  metadata?: Record<string, string>;
}

/** A run as callers see it. */
export interface Run<Result = unknown> extends RunLabels {
  id: string;
  status: RunStatus;
  result?: Result;
  yielded?: unknown[];
  error?: RunError;
  stdout: string;
  /** Absent until an engine has been chosen. */
  engine?: EngineName;
  timeoutMs: number;
  attempts: number;
  timings: Timings;
  warnings?: Warning[];
  /** For a run that called out, its first 100 calls. */
  calls?: CallRecord[];
  /** While it runs, the tool calls that have no answer. */
  pendingCalls?: ToolCall[];
  /** ISO 8601. */
  createdAt: string;
  endedAt?: string;
}

/** How one attempt at a run ended. The result and the yielded values are JSON text, which nothing parses again. */
export interface Outcome {
  error?: RunError;
  result?: string;
  yielded?: string[];
  calls?: CallRecord[];
  warnings?: Warning[];
  stdout: string;
  engine?: EngineName;
  /** Whether the run's isolate had served one before. */
  warm?: boolean;
  /** It needed no context of its own. */
  reused?: boolean;
  /** It succeeded with no wait and no request, so it could have been in a slice. */
  onlyComputed?: boolean;
  runMs: number;
  cpuMs: number;
}

/** What a run shows while it is going. A log's `offset` is the length of stdout before it. */
export type RunEvent = { type: "log"; offset: number; text: string } | { type: "yield"; index: number; value: string };

export function finalStatus({ error }: Outcome): FinalStatus {
  if (!error) return "succeeded";
  return error.code === "cancelled" ? "cancelled" : "failed";
}

/** The outcome of a run that ends without an engine's say. */
export function failure(error: RunError): Outcome {
  return { error, stdout: "", runMs: 0, cpuMs: 0 };
}
