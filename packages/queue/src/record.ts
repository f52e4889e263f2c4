// What is stored about a run, beside the fields that only the scripts use (see lua/lib/run.lua).
import { workerLostError } from "@fnq/engine";
import type { Profile, RunError } from "@fnq/protocol";

/** The version of every record and job that this release writes. */
export const VERSION = "2";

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
  /** As JSON text, which Lua need not be able to decode. */
  metadata?: string;
  /** It gets a summary, and counts as usage. */
  history?: true;
  /** It may make tool calls. */
  tools?: true;
  /** Some part of its request has a key of its own. */
  large?: true;
}

/** A value that is too large to pass through Lua has a key of its own. Its field then holds this in its place. */
export const largeField = (bytes: number): string => `@${bytes}`;

/** The size of the value that a field stands for, if it is a {@link largeField}. */
export const largeBytes = (field: string): number | undefined =>
  field[0] === "@" ? Number(field.slice(1)) : undefined;

/** A tenant as keys hold it. Two callers never share one. */
export const tenantKey = (caller: string, tenant = ""): string => `${caller}/${encodeURIComponent(tenant)}`;

export const workflowKey = (tenant: string, id: string): string => `${tenant}/${encodeURIComponent(id)}`;

/** What went into a tenant's key and a workflow's, as the caller gave it. */
export function givenNames(tenant: string, workflow?: string): { caller?: string; tenant?: string; workflow?: string } {
  const names = (workflow ?? tenant).split("/").map((name) => decodeURIComponent(name) || undefined);
  return { caller: names[0], tenant: names[1], workflow: names[2] };
}

/** The members of a run's JSON that say whose it is, each with a comma before it. */
export function labelsOf(tenant: string, { workflow, name, metadata }: Head): string {
  if (tenant.endsWith("/") && !workflow && !metadata) return "";
  const given = givenNames(tenant, workflow);
  const members = JSON.stringify({ tenant: given.tenant, workflowId: given.workflow, name }).slice(1, -1);
  return (members && `,${members}`) + (metadata ? `,"metadata":${metadata}` : "");
}

/** Why the queue ended a run. */
export type Reason =
  | "cancelled"
  | "workflow_deadline"
  | "no_worker"
  | "workers_busy"
  | "no_sandbox"
  | "no_key"
  | "uncollected"
  | "concurrency"
  | "called_out"
  | "diverged"
  | "kills_workers"
  | "batch_too_large";

export function errorFor(reason: Reason, { ttlMs, maxResultBytes }: Pick<Head, "ttlMs" | "maxResultBytes">): RunError {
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
    case "no_sandbox":
      return { code: "queue_ttl", message: `${waited}: no worker had a sandbox ready for it (SANDBOX_MAX_SESSIONS).` };
    case "no_key":
      return { code: "queue_ttl", message: `${waited}: no worker had the key to its secrets (ENCRYPTION_KEY).` };
    case "uncollected":
      return { code: "queue_ttl", message: `${waited}: its tenant had too many outcomes that nobody had collected.` };
    case "concurrency":
      return {
        code: "queue_ttl",
        message: `${waited}: its tenant or its batch was running as many as its concurrency allows.`,
      };
    case "called_out":
      return workerLostError();
    case "diverged":
      return {
        code: "worker_lost",
        message: "The run was repeated after its worker was lost, and then did not make the same tool calls as before.",
      };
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
  /** It expired behind its own tenant's limits, and not for want of workers. */
  heldBack?: boolean;
}

export interface QueueObserver {
  incident?(incident: Incident): void;
  /** Whether every partition is answering. */
  connection?(up: boolean, error?: Error): void;
  /** A fault that nobody was waiting on. */
  error?(error: unknown): void;
}
