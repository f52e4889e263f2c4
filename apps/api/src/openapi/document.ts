import manifest from "../../../../package.json" with { type: "json" };
import { batchPaths } from "./batch-paths.ts";
import { components, json, refusals } from "./components.ts";
import { feedAndUsagePaths, listRuns } from "./history-paths.ts";
import {
  body,
  keyed,
  lookUp,
  parameter,
  queued,
  submitParameters,
  submitted,
  text,
  waitForEnd,
  withBody,
} from "./operation-parts.ts";

const runId = parameter("path", "id", "The run's id.");

const runPaths = {
  "/v1/runs": {
    get: listRuns,
    post: {
      operationId: "run",
      summary: "Run a function",
      parameters: submitParameters,
      requestBody: body("RunRequest", "The function and its inputs."),
      responses: {
        200: json("Run", "The finished run, whether it succeeded or not."),
        202: json("Run", "The run, when the caller did not wait for its end, or a tool call is pending."),
        ...submitted,
      },
    },
  },
  "/v1/runs/{id}": {
    get: {
      operationId: "getRun",
      summary: "Get a run",
      parameters: [runId, ...waitForEnd],
      responses: { 200: json("Run", "The run as it stands."), ...refusals("invalid_request"), ...lookUp },
    },
  },
  "/v1/runs/{id}/events": {
    get: {
      operationId: "streamRun",
      summary: "Stream a run's events",
      parameters: [runId, parameter("header", "Last-Event-ID", "Resume after this event.")],
      responses: {
        200: text(
          "text/event-stream",
          "`log` (`{text}`), `yield` (`{value}`) and `call` (`{id, name, input}`) events, then `done` with the run.",
        ),
        204: { description: "Last-Event-ID is that of the `done` event." },
        ...lookUp,
      },
    },
  },
  "/v1/runs/{id}/calls/{callId}": {
    post: {
      operationId: "answerCall",
      summary: "Answer a tool call",
      parameters: [runId, parameter("path", "callId", "The id of one of its `pendingCalls`."), ...waitForEnd],
      requestBody: body("ToolAnswer", "The first answer stands, and a repeat is harmless."),
      responses: {
        200: json("Run", "The run. With `wait`, once it has finished or a call is pending."),
        ...queued,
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
  "/v1/generate": {
    post: {
      operationId: "generate",
      summary: "Have a model write a function",
      requestBody: body("GenerateRequest", "The model is told the inputs' names and shapes, and never their values."),
      responses: {
        200: json("Generated", "The code, and its save-time check, which it may have failed."),
        ...withBody,
        ...refusals("queue_full", "wand_disabled", "wand_failed", "unavailable"),
      },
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
        ...queued,
        408: json("ExecuteTimeout", "The function timed out, or the request's body stopped arriving."),
        422: json("ExecuteAnswer", "The function failed by its own fault."),
        499: json("ExecuteAnswer", "The run was cancelled."),
        500: json("ExecuteAnswer", "The run failed for another reason."),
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
    paths: { ...runPaths, ...batchPaths, ...feedAndUsagePaths, ...servicePaths },
    components: components(),
  };
}
