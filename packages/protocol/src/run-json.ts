// A run's JSON is put together as text, as its result is text already.
import { finalStatus, type Outcome, type RunError, type RunStatus, type Timings } from "./run.ts";

/** A summary is kept for a day, so it has only the start of a long message. */
const MAX_SUMMARY_CHARS = 2000;

/** What is known of a run apart from its outcome. */
export interface RunFacts {
  id: string;
  timeoutMs: number;
  attempts: number;
  queuedMs: number;
  /** In milliseconds since the epoch. By default, as long ago as the run has taken. */
  createdAt?: number;
  /** Its `RunLabels` as members of a JSON object, each with a comma before it. */
  labels?: string;
}

const toMicrosecond = (ms: number): number => Math.round(Math.max(ms, 0) * 1000) / 1000;

export function timingsOf({ queuedMs }: RunFacts, { runMs, cpuMs }: Outcome): Timings {
  return { queuedMs: toMicrosecond(queuedMs), runMs: toMicrosecond(runMs), cpuMs: toMicrosecond(cpuMs) };
}

/** The members that a run and its summary end with, and the closing brace. */
function commonMembers(facts: RunFacts, outcome: Outcome, status: RunStatus): string {
  const { timeoutMs, attempts, labels = "" } = facts;
  const timings = timingsOf(facts, outcome);
  const tookMs = timings.queuedMs + timings.runMs;
  const start = facts.createdAt ?? Date.now() - tookMs;
  const createdAt = new Date(start).toISOString();
  const endedAt = status === "queued" || status === "running" ? undefined : new Date(start + tookMs).toISOString();
  const { warnings, engine } = outcome;
  const members = JSON.stringify({ warnings, engine, timeoutMs, attempts, timings, createdAt, endedAt });
  return `${members.slice(1, -1)}${labels}}`;
}

function briefError({ code, name, message, line, column, lineText }: RunError): RunError {
  const cut = (text: string): string =>
    text.length > MAX_SUMMARY_CHARS ? `${text.slice(0, MAX_SUMMARY_CHARS).toWellFormed()}…` : text;
  return { code, name: name && cut(name), message: cut(message), line, column, lineText: lineText && cut(lineText) };
}

/** The JSON text of a `Run`, and of its `RunSummary`. */
export function runAndSummaryJson(
  facts: RunFacts,
  outcome: Outcome,
  status: RunStatus = finalStatus(outcome),
): [run: string, summary: string] {
  const { result, yielded, calls, error, stdout } = outcome;
  const [start, end] = [`{"id":"${facts.id}","status":"${status}",`, commonMembers(facts, outcome, status)];
  const run =
    start +
    (result === undefined ? "" : `"result":${result},`) +
    (yielded === undefined ? "" : `"yielded":[${yielded.join(",")}],`) +
    (error === undefined ? "" : `"error":${JSON.stringify(error)},`) +
    (calls === undefined ? "" : `"calls":${JSON.stringify(calls)},`) +
    `"stdout":${JSON.stringify(stdout)},${end}`;
  return [run, start + (error === undefined ? "" : `"error":${JSON.stringify(briefError(error))},`) + end];
}

/** The JSON text of a `Run`. */
export function runJson(facts: RunFacts, outcome: Outcome, status?: RunStatus): string {
  return runAndSummaryJson(facts, outcome, status)[0];
}
