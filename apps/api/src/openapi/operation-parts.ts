// The parameters, bodies and refusals that several operations share.
import { json, refusals } from "./components.ts";

/** `schema` is a JSON Schema, or just its type. */
export function parameter(
  where: "path" | "query" | "header",
  name: string,
  description: string,
  schema: string | object = "string",
): object {
  return {
    in: where,
    name,
    description,
    required: where === "path",
    schema: typeof schema === "string" ? { type: schema } : schema,
  };
}

export const text = (type: string, description: string): object => ({
  description,
  content: { [type]: { schema: { type: "string" } } },
});
export const body = (...args: Parameters<typeof json>): object => ({ ...json(...args), required: true });

export const prefer = parameter("header", "Prefer", "`wait=SECONDS`: answer after this long, even if not finished.");
export const waitForEnd = [parameter("query", "wait", "With `true`, hold until it has finished.", "boolean"), prefer];
export const pageLimit = parameter("query", "limit", "The most runs in the page.", {
  type: "integer",
  minimum: 1,
  maximum: 1000,
  default: 100,
});
export const submitParameters = [
  parameter("query", "wait", "With `false`, answer as soon as the request is queued.", "boolean"),
  prefer,
  parameter("header", "Idempotency-Key", "Repeats of a request with one key share one outcome, kept for 24 hours."),
  parameter(
    "header",
    "Idempotency-Scope",
    "The key is only for prompt retries, so it is kept only for RESULT_TTL_MS.",
    { type: "string", enum: ["retries"] },
  ),
  parameter("header", "traceparent", "The W3C trace context."),
];

export const keyed = refusals("unauthorized", "forbidden");
export const lookUp = { ...keyed, ...refusals("not_found", "unavailable") };
export const withBody = { ...keyed, ...refusals("invalid_request", "upload_stalled", "too_large", "unavailable") };
export const queued = { ...withBody, ...refusals("queue_full") };
export const submitted = { ...queued, ...refusals("idempotency_conflict", "expired") };
