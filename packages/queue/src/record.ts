import { workerLostError } from "@fnq/engine";
// What is stored about a run, beside the fields that only the scripts use (see lua/lib/run.lua).
import { type Outcome, type Profile, type RunError, type RunEvent, runJson, type RunStatus } from "@fnq/protocol";

/** The version of every record and job that this release writes. */
export const VERSION = "1";

/** What never changes about a run, and is not secret. The items of a batch share one. */
export interface Head {
  profile: Profile;
  timeoutMs: number;
  ttlMs: number;
  /** How long the outcome is kept. */
  keepMs: number;
  retrySafe: boolean;
  /** The tenant and the workflow's id, as part of a key. */
  workflow?: string;
  workflowTtlMs?: number;
  name?: string;
  nameKey?: string;
  /** The batch's id. An item's is this, a hyphen and its index. */
  batch?: string;
  items?: number;
  maxResultBytes?: number;
  idempotency?: string;
  traceparent?: string;
}

/** A tenant as keys hold it. Two callers never share one. */
export const tenantKey = (caller: string, tenant = ""): string => `${caller}/${encodeURIComponent(tenant)}`;

export const workflowKey = (tenant: string, id: string): string => `${tenant}/${encodeURIComponent(id)}`;

/** What went into a tenant's key and a workflow's, as the caller gave it. */
export function givenNames(tenant: string, workflow?: string): { caller?: string; tenant?: string; workflow?: string } {
  const names = (workflow ?? tenant).split("/").map((name) => decodeURIComponent(name) || undefined);
  return { caller: names[0], tenant: names[1], workflow: names[2] };
}

/** Why the queue ended a run. */
export type Reason =
  | "cancelled"
  | "workflow_deadline"
  | "no_worker"
  | "workers_busy"
  | "called_out"
  | "kills_workers"
  | "batch_too_large";

export function errorFor(reason: Reason, { ttlMs, maxResultBytes }: Head): RunError {
  const waited = `The run waited in the queue for its whole TTL of ${ttlMs} ms`;
  switch (reason) {
    case "cancelled":
      return { code: "cancelled", message: "The run was cancelled." };
    case "workflow_deadline":
      return { code: "workflow_deadline", message: "The workflow's deadline has passed." };
    case "no_worker":
      return { code: "queue_ttl", message: `${waited}: no worker was connected.` };
    case "workers_busy":
      return { code: "queue_ttl", message: `${waited}: all workers were busy.` };
    case "called_out":
      return workerLostError();
    case "kills_workers":
      return { code: "worker_lost", message: "Every worker that took the run was lost, so it is not tried again." };
    case "batch_too_large":
      return {
        code: "result_too_large",
        message: `The batch's results are larger than ${maxResultBytes} bytes (MAX_BATCH_RESULT_BYTES).`,
      };
  }
}

/** Something that a script did to a run: ended it, with this error, or queued it again. */
export interface Incident {
  id: string;
  tenant: string;
  head: Head;
  error?: RunError;
}

/** A run's record, as lua/read.lua gives it. */
export class RunRecord {
  readonly status: RunStatus;
  /** The stored events that were asked for. */
  readonly events: RunEvent[];
  readonly #id: string;
  readonly #fields: string[];
  readonly #now: number;

  /** Undefined when there is no such run, or it is another caller's. */
  static from(id: string, caller: string, now: number, [fields, events]: [string[], string[]]): RunRecord | undefined {
    const [version, , tenant] = fields;
    if (!version || !tenant?.startsWith(tenantKey(caller))) return undefined;
    if (version !== VERSION) throw new Error(`Run ${id} has record version ${version}, from a later release of fnq.`);
    return new RunRecord(id, now, fields, events);
  }

  private constructor(id: string, now: number, fields: string[], events: string[]) {
    const state = fields[1];
    this.status = state === "waiting" || state === "offered" ? "queued" : (state as RunStatus);
    this.events = events.map((event) => JSON.parse(event) as RunEvent);
    this.#id = id;
    this.#fields = fields;
    this.#now = now;
  }

  get ended(): boolean {
    return this.status !== "queued" && this.status !== "running";
  }

  /** The run as callers see it. Unless a worker ended it, that is put together from all of its events. */
  json(): string {
    const [, , , run, headText = "", reason, attempts, acceptedAt, startedAt, endedAt] = this.#fields;
    if (run) return run;
    const head = JSON.parse(headText) as Head;
    const end = Number(endedAt) || this.#now;
    const start = (this.status !== "queued" && Number(startedAt)) || end;
    const outcome: Outcome = {
      error: reason ? errorFor(reason as Reason, head) : undefined,
      stdout: "",
      runMs: end - start,
      cpuMs: 0,
    };
    if (head.profile === "agent") outcome.yielded = [];
    for (const event of this.events) {
      if (event.type === "log") outcome.stdout += event.text.slice(Math.max(outcome.stdout.length - event.offset, 0));
      else outcome.yielded?.push(event.value);
    }
    const facts = {
      id: this.#id,
      timeoutMs: head.timeoutMs,
      attempts: Number(attempts),
      queuedMs: start - Number(acceptedAt),
    };
    return runJson(facts, outcome, this.status);
  }
}
