import manifest from "../../../../package.json" with { type: "json" };
import { components, json, refusals } from "./components.ts";

function parameter(where: "path" | "query" | "header", name: string, description: string, type = "string"): object {
  return { in: where, name, description, required: where === "path", schema: { type } };
}

const text = (type: string, description: string): object => ({
  description,
  content: { [type]: { schema: { type: "string" } } },
});
const body = (...args: Parameters<typeof json>): object => ({ ...json(...args), required: true });

const runId = parameter("path", "id", "The run's id.");
const prefer = parameter("header", "Prefer", "`wait=SECONDS`: answer after this long, even if not finished.");
const submitParameters = [
  parameter("query", "wait", "With `false`, answer as soon as the request is queued.", "boolean"),
  prefer,
  parameter("header", "Idempotency-Key", "Repeats of a request with one key share one outcome, kept for 24 hours."),
  parameter("header", "traceparent", "The W3C trace context."),
];

const keyed = refusals("unauthorized", "forbidden");
const lookUp = { ...keyed, ...refusals("not_found", "unavailable") };
const withBody = { ...keyed, ...refusals("invalid_request", "too_large") };
const queued = { ...withBody, ...refusals("queue_full", "unavailable") };
const submitted = { ...queued, ...refusals("idempotency_conflict") };

const runPaths = {
  "/v1/runs": {
    post: {
      operationId: "run",
      summary: "Run a function",
      parameters: submitParameters,
      requestBody: body("RunRequest", "The function and its inputs."),
      responses: {
        200: json("Run", "The finished run, whether it succeeded or not."),
        202: json("Run", "The run, when the caller did not wait for its end."),
        ...submitted,
      },
    },
  },
  "/v1/batches": {
    post: {
      operationId: "batch",
      summary: "Run a function once for each item",
      parameters: submitParameters,
      requestBody: body("BatchRequest", "Admitted whole or not at all."),
      responses: {
        200: json("Batch", "The finished runs."),
        202: json("Batch", "The runs, when the caller did not wait for their end."),
        ...submitted,
      },
    },
  },
  "/v1/runs/{id}": {
    get: {
      operationId: "getRun",
      summary: "Get a run",
      parameters: [runId, parameter("query", "wait", "With `true`, hold until it has finished.", "boolean"), prefer],
      responses: { 200: json("Run", "The run as it stands."), ...refusals("invalid_request"), ...lookUp },
    },
  },
  "/v1/runs/{id}/events": {
    get: {
      operationId: "streamRun",
      summary: "Stream a run's events",
      parameters: [runId, parameter("header", "Last-Event-ID", "Resume after this event.")],
      responses: {
        200: text("text/event-stream", "`log` (`{text}`) and `yield` (`{value}`) events, then `done` with the run."),
        204: { description: "Last-Event-ID is that of the `done` event." },
        ...lookUp,
      },
    },
  },
  "/v1/runs/{id}/cancel": {
    post: {
      operationId: "cancelRun",
      summary: "Cancel a run",
      parameters: [runId],
      responses: { 200: json("Run", "The run. One that had finished stays as it was."), ...lookUp },
    },
  },
  "/v1/workflows/{id}/cancel": {
    post: {
      operationId: "cancelWorkflow",
      summary: "Cancel a workflow's runs, present and later",
      parameters: [parameter("path", "id", "The workflow's id."), parameter("query", "tenant", "Its tenant.")],
      responses: {
        200: json("Cancelled", "The workflow is cancelled."),
        ...keyed,
        ...refusals("invalid_request", "unavailable"),
      },
    },
  },
  "/v1/check": {
    post: {
      operationId: "check",
      summary: "Check a function without running it",
      requestBody: body("RunRequest", "References are judged only when `blocks` or `env` is given."),
      responses: { 200: json("CheckResult", "What was found."), ...withBody },
    },
  },
  "/api/function/execute": {
    post: {
      operationId: "execute",
      summary: "Run a function for a Sim-family or Zelaxy executor",
      security: [{ apiKey: [] }, { executorToken: [] }, {}],
      parameters: [
        parameter("header", "X-Sim-Execution-Deadline-Ms", "A deadline, in milliseconds since the epoch.", "integer"),
        parameter("header", "X-Sim-Request-Private-Tool-Metadata", "Asks for `__resolvedSecretNames`."),
      ],
      requestBody: body("ExecuteRequest", "Other fields are ignored. A disconnect cancels the run."),
      responses: {
        200: json("ExecuteAnswer", "The function succeeded."),
        408: json("ExecuteAnswer", "The function timed out."),
        422: json("ExecuteAnswer", "The function failed by its own fault."),
        499: json("ExecuteAnswer", "The run was cancelled."),
        500: json("ExecuteAnswer", "The run failed for another reason."),
        ...queued,
      },
    },
  },
};

/** A route that needs no key. */
const open = (operationId: string, summary: string, responses: object): object => ({
  get: { operationId, summary, security: [], responses: { ...responses, ...refusals("forbidden") } },
});

const servicePaths = {
  "/metrics": {
    get: {
      operationId: "metrics",
      summary: "Read the metrics",
      responses: { 200: text("text/plain", "In the Prometheus text format."), ...keyed },
    },
  },
  "/healthz": open("health", "Ask whether the process is alive", { 200: json("Probe", "It is.") }),
  "/readyz": open("readiness", "Ask whether it is ready", { 200: json("Probe", "It is."), ...refusals("unavailable") }),
  "/openapi.json": open("describe", "Get this description", {
    200: { description: "OpenAPI 3.1.", content: { "application/json": { schema: { type: "object" } } } },
  }),
  "/": open("playground", "Open the playground", { 200: text("text/html", "The page.") }),
};

/** The API in OpenAPI 3.1. Its request bodies come from the schemas that validate them. */
export function openApiDocument(): object {
  const { version, description, license } = manifest;
  return {
    openapi: "3.1.0",
    info: { title: "fnq", version, description, license: { name: license, identifier: license } },
    servers: [{ url: "." }],
    security: [{ apiKey: [] }, {}],
    paths: { ...runPaths, ...servicePaths },
    components: components(),
  };
}
