// The outputs of a workflow's named runs: how they are stored, and how they become blocks for a later run.
import type { Outcome } from "@fnq/protocol";
import { errorFor, type Reason } from "../record.ts";

const MAX_FAILURE_CHARS = 300;

/** What a name stands for, as `nameOutput` in lua/lib/workflow.lua stores it. */
export interface NameEntry {
  name: string;
  id: string;
  /** Present for a batch. */
  items?: number;
  succeeded: boolean;
  /** The start of its error, or "!" and the queue's reason. */
  failure?: string;
  failedItem?: number;
}

/**
 * What is stored for a named run. For a success, its result and its stdout, each as JSON text, which holds no line
 * break; an absent result is empty. For a failure, its error in a few words.
 */
export function encodeOutput({ error, result = "", stdout }: Outcome): string {
  if (error) return `${error.code}: ${error.message}`.slice(0, MAX_FAILURE_CHARS).toWellFormed();
  return `${result}\n${JSON.stringify(stdout)}`;
}

/** A block's JSON text, from the output of a run or those of a batch's items. */
export function blockJson(outputs: string[], isBatch: boolean): string {
  const parts = outputs.map((output) => [
    output.slice(0, output.lastIndexOf("\n")),
    output.slice(output.lastIndexOf("\n") + 2, -1),
  ]);
  const result = isBatch ? `[${parts.map(([json]) => json || "null").join(",")}]` : parts[0]?.[0];
  return `{${result ? `"result":${result},` : ""}"stdout":"${parts.map(([, stdout]) => stdout).join("")}"}`;
}

/** Why a reference to this name has nothing to refer to. */
export function whyFailed({ name, failure = "", failedItem }: NameEntry): string {
  const what = failedItem === undefined ? `The step "${name}"` : `Item ${failedItem} of the batch "${name}"`;
  const cause = failure[0] === "!" ? errorFor(failure.slice(1) as Reason, { ttlMs: 0 }).code : failure;
  if (cause.startsWith("cancelled")) return `${what} was cancelled.`;
  return `${what} failed${cause && ` (${cause})`}.`;
}
