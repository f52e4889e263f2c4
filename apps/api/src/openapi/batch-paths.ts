import { json, refusals } from "./components.ts";
import { body, lookUp, pageLimit, parameter, submitParameters, submitted, waitForEnd } from "./operation-parts.ts";

const batchId = parameter("path", "id", "The batch's id.");
const firstItem = parameter("query", "offset", "The index of the first item.", {
  type: "integer",
  minimum: 0,
  default: 0,
});

export const batchPaths = {
  "/v1/batches": {
    post: {
      operationId: "batch",
      summary: "Run a function once for each item",
      parameters: submitParameters,
      requestBody: body("BatchRequest", "Admitted whole or not at all."),
      responses: {
        200: json(
          "SubmittedBatch",
          "The finished runs. A very large answer is streamed, and may hold unfinished runs if the API stops meanwhile.",
        ),
        202: json("SubmittedBatch", "The runs, when the caller did not wait for their end."),
        ...submitted,
      },
    },
  },
  "/v1/batches/{id}": {
    get: {
      operationId: "getBatch",
      summary: "Get a batch's progress",
      parameters: [batchId, ...waitForEnd],
      responses: { 200: json("Batch", "Its counts as they stand."), ...refusals("invalid_request"), ...lookUp },
    },
  },
  "/v1/batches/{id}/runs": {
    get: {
      operationId: "getBatchPage",
      summary: "Get a page of a batch's runs",
      parameters: [batchId, firstItem, pageLimit],
      responses: {
        200: json("BatchPage", "The runs as they stand, in order, with an ExpiredRun for one that is no longer kept."),
        ...refusals("invalid_request"),
        ...lookUp,
      },
    },
  },
  "/v1/batches/{id}/cancel": {
    post: {
      operationId: "cancelBatch",
      summary: "Cancel a batch's unfinished runs",
      parameters: [batchId],
      responses: { 200: json("Batch", "Its counts."), ...lookUp },
    },
  },
};
