// The parts of an HTTP request beside its JSON fields.
import { LONGEST_TIMER_MS, Refusal } from "@fnq/protocol";
import { identifier } from "@fnq/protocol/schema";
import type { Origin } from "@fnq/queue";
import type { FastifyRequest } from "fastify";

declare module "fastify" {
  interface FastifyRequest {
    /** Set on the routes that need a key. */
    caller: string;
  }
}

export interface ById {
  Params: { id: string };
}

const TRACEPARENT = /^[\da-f]{2}-[\da-f]{32}-[\da-f]{16}-[\da-f]{2}$/;
/** Longer than the queue takes to end a run whose worker does not answer. */
export const CANCEL_WAIT_MS = 2000;

export const bodyOf = ({ body }: FastifyRequest): Buffer => (body as Buffer | undefined) ?? Buffer.alloc(0);

/** The query's parameters, which must be among `names`. */
export function queryOf<Name extends string>(
  { query }: FastifyRequest,
  ...names: Name[]
): Partial<Record<Name, string>> {
  for (const [name, value] of Object.entries(query as object)) {
    if (!names.includes(name as Name))
      throw new Refusal("invalid_request", `Unknown query parameter ${JSON.stringify(name.slice(0, 100))}.`);
    if (typeof value !== "string") throw new Refusal("invalid_request", `The query gives ${name} twice.`);
  }
  return query as Partial<Record<Name, string>>;
}

export function identifierOf<Text extends string | undefined>(field: string, text: Text): Text {
  const issue = identifier.optional().safeParse(text).error?.issues[0];
  if (issue) throw new Refusal("invalid_request", `${field}: ${issue.message}.`);
  return text;
}

export function integerOf(field: string, text: string, least: number, most: number): number {
  if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
  const range = most === Number.MAX_SAFE_INTEGER ? `${least} or more` : `from ${least} to ${most}`;
  throw new Refusal("invalid_request", `${field} must be a whole number, ${range}.`);
}

export const pageLimitOf = (text = "100"): number => integerOf("limit", text, 1, 1000);

/** By `Prefer: wait=`. */
export function preferredWaitMs({ headers }: FastifyRequest): number | undefined {
  const seconds = /(?:^|[,;])\s*wait\s*=\s*"?(\d+(?:\.\d+)?)/i.exec(String(headers.prefer))?.[1];
  return seconds === undefined ? undefined : Math.min(Number(seconds) * 1000, LONGEST_TIMER_MS);
}

/** How long the caller will wait for a run to finish: by `?wait=` and `Prefer: wait=`, or else `byDefault`. */
export function waitMs(request: FastifyRequest, byDefault: number): number {
  const { wait } = queryOf(request, "wait");
  if (wait === "false") return 0;
  if (wait !== undefined && wait !== "true") throw new Refusal("invalid_request", "wait must be true or false.");
  return preferredWaitMs(request) ?? (wait === "true" ? Infinity : byDefault);
}

/** The time, since the epoch, after which Sim no longer waits. */
export function deadlineOf({ headers }: FastifyRequest): number {
  const text = headers["x-sim-execution-deadline-ms"] as string | undefined;
  if (!text) return Infinity;
  if (/^\d+$/.test(text)) return Number(text);
  throw new Refusal("invalid_request", "X-Sim-Execution-Deadline-Ms must be whole milliseconds since the epoch.");
}

export function originOf({ caller, headers }: FastifyRequest): Origin {
  const { "idempotency-key": idempotencyKey, traceparent } = headers as Record<string, string | undefined>;
  if (idempotencyKey === "") throw new Refusal("invalid_request", "The Idempotency-Key header is empty.");
  // As the standard says, a malformed traceparent is ignored.
  return {
    caller,
    idempotencyKey,
    keyIsForRetries: headers["idempotency-scope"] === "retries",
    traceparent: traceparent && TRACEPARENT.test(traceparent) ? traceparent : undefined,
  };
}
