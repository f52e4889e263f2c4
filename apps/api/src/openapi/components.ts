import { REFUSAL_STATUS, type RefusalCode } from "@fnq/protocol";
import { batchRequestSchema, runRequestSchema } from "@fnq/protocol/schema";
import { z } from "zod";
import { executeRequestSchema } from "../sim/execute-schema.ts";
import { generateRequestSchema } from "../wand/generate-schema.ts";
import * as answers from "./answer-schemas.ts";

const SCHEMAS = {
  RunRequest: runRequestSchema,
  BatchRequest: batchRequestSchema,
  GenerateRequest: generateRequestSchema,
  ExecuteRequest: executeRequestSchema,
  ToolAnswer: answers.toolAnswerSchema,
  Run: answers.runSchema,
  ErrorCause: answers.errorCauseSchema,
  RunSummary: answers.runSummarySchema,
  RunListing: answers.runListingSchema,
  FeedPage: answers.feedPageSchema,
  Usage: answers.usageSchema,
  SubmittedBatch: answers.submittedBatchSchema,
  Batch: answers.batchSchema,
  BatchPage: answers.batchPageSchema,
  ExpiredRun: answers.expiredRunSchema,
  CheckResult: answers.checkResultSchema,
  Generated: answers.generatedSchema,
  Cancelled: answers.cancelledSchema,
  ExecuteAnswer: answers.executeAnswerSchema,
  ExecuteTimeout: z.union([answers.executeAnswerSchema, answers.refusalSchema]),
  Probe: answers.probeSchema,
  Refusal: answers.refusalSchema,
};

const REFUSALS: Record<RefusalCode, string> = {
  invalid_request: "The request is malformed, or has an unknown field or parameter.",
  unauthorized: "The API key is missing or wrong.",
  forbidden: "The API has no keys, and the request came from a foreign Origin or Host.",
  not_found: "This caller has no such run, call or batch, or it has expired.",
  idempotency_conflict: "The Idempotency-Key was used for a different request.",
  upload_stalled: "The body stopped arriving while other requests were waiting for memory.",
  expired: "The request with this Idempotency-Key has run, and its outcome is no longer kept.",
  history_disabled: "HISTORY_ENABLED is off, so there is no listing, feed or usage.",
  wand_disabled: "WAND_BASE_URL is not set.",
  wand_failed: "The model's endpoint failed.",
  too_large: "The request is over a limit.",
  queue_full:
    "The queue is full, or the tenant has too many outcomes that nobody has received. Retry-After says when to try again.",
  unavailable: "fnq cannot serve the request now.",
};

const schemaUri = (name: string): string => `#/components/schemas/${name}`;

/** A request's body or a response, in JSON. */
export function json(name: keyof typeof SCHEMAS, description: string): object {
  return { description, content: { "application/json": { schema: { $ref: schemaUri(name) } } } };
}

export function refusals(...codes: RefusalCode[]): object {
  return Object.fromEntries(codes.map((code) => [REFUSAL_STATUS[code], { $ref: `#/components/responses/${code}` }]));
}

export function components(): object {
  const registry = z.registry<{ id: string }>();
  for (const [id, schema] of Object.entries(SCHEMAS)) registry.add(schema, { id });
  const { schemas } = z.toJSONSchema(registry, { io: "input", uri: schemaUri });
  for (const schema of Object.values(schemas)) {
    // These would make each a document of its own, in which references to the others do not resolve.
    delete schema.$id;
    delete schema.$schema;
  }
  return {
    schemas,
    responses: Object.fromEntries(Object.entries(REFUSALS).map(([code, text]) => [code, json("Refusal", text)])),
    securitySchemes: {
      apiKey: { type: "http", scheme: "bearer", description: "A key from API_KEYS. Not needed while that is unset." },
      executorToken: {
        type: "http",
        scheme: "bearer",
        bearerFormat: "JWT",
        description: "HS256 with INTERNAL_API_SECRET, issuer `sim-internal` and audience `sim-api`.",
      },
    },
  };
}
