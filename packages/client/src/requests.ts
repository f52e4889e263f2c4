import type { CheckResult, Language, Limits } from "@fnq/protocol/answers";

export interface RunRequest {
  /** The function. */
  code: string;
  /** `javascript` by default. Python is for the workflow profile only. */
  language?: Language;
  /** The dialect that the code is written in; `workflow` by default. */
  profile?: "workflow" | "tool" | "agent";
  /** Reaches the code as `params`. */
  params?: Record<string, unknown>;
  /** Upstream outputs by block name. `null` stands for a block that did not run. */
  blocks?: Record<string, unknown>;
  /** Variables by name. Values reach the code as strings. */
  env?: Record<string, string | number | boolean>;
  /** The names in `env` to mask. All of them by default. */
  secrets?: string[];
  /** Wall time from the start of execution. */
  timeoutMs?: number;
  /** The longest wait in the queue. */
  ttlMs?: number;
  /** One execution of a workflow. `deadline` is ISO 8601. */
  workflow?: { id: string; timeoutMs?: number; deadline?: string };
  /** Makes this run a block for the workflow's later runs. */
  name?: string;
  /** The caller's own customer: the unit of fairness and of warm state. */
  tenant?: string;
  /** The run may be repeated even after it has called out. */
  retrySafe?: boolean;
  /** The tenant's plan. Each is within the operator's caps. */
  limits?: Limits;
  /** Strings for your own use, at most 1 KiB as JSON. The code does not see them. */
  metadata?: Record<string, string>;
  /** For the workflow profile's JavaScript and TypeScript. By default, imports go where `IMPORTS_ENGINE` says. */
  engine?: "isolate" | "sandbox";
  /** The names of functions that you will answer. `run` fills this in from its `tools` option. */
  tools?: string[];
  /** pip or npm specs, for sandbox runs. */
  packages?: string[];
  /** Agent profile: the function's second argument. */
  context?: Record<string, unknown>;
  /** What `apis.execute` may call, by name. */
  apis?: Record<string, { url: string; method?: string; headers?: Record<string, string> }>;
}

export interface BatchRequest extends RunRequest {
  /** The most items that run at once. */
  concurrency?: number;
  /** One run each. An item is laid over the shared `params` and `blocks` by top-level key. */
  items: Pick<RunRequest, "params" | "blocks">[];
}

type Dialect = "profile" | "language" | "engine" | "packages";
type Inputs = "params" | "blocks" | "context" | "env" | "tools" | "apis";

/** The model is told the inputs' names and shapes, and never their values. */
export interface GenerateRequest extends Pick<RunRequest, Dialect | Inputs | "tenant"> {
  /** What the function should do, or how `code` should change. */
  prompt: string;
  /** The function to change. */
  code?: string;
}

export interface Generated {
  code: string;
  /** The save-time check of that code, which it may have failed. */
  check: CheckResult;
}
