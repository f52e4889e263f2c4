// What the API answers, for its description. Each is tied to the type that the code works with.
import {
  type Batch,
  type CheckResult,
  DIAGNOSTIC_CODES,
  ENGINES,
  ERROR_CODES,
  type ExpiredRun,
  type FeedPage,
  FINAL_STATUSES,
  REFUSAL_STATUS,
  type Run,
  type RunListing,
  type RunSummary,
  type ToolAnswer,
  type Usage,
  WARNING_CODES,
} from "@fnq/protocol";
import { z } from "zod";

const position = z.int().min(1);
const count = z.int().min(0);
const thrownFields = z
  .record(z.string(), z.unknown())
  .optional()
  .describe("The error's own enumerable fields, masked.");

const warnings = z
  .array(
    z.object({
      code: z.enum(WARNING_CODES),
      message: z.string(),
      line: position.optional(),
      column: position.optional(),
    }),
  )
  .optional()
  .describe("Probable mistakes, which fail nothing. Absent when there are none.");

export const errorCauseSchema = z.object({
  name: z.string().optional(),
  message: z.string(),
  data: thrownFields,
  get cause() {
    return errorCauseSchema.optional();
  },
});

const errorSummary = z.object({
  code: z.enum(ERROR_CODES),
  message: z.string(),
  name: z.string().optional(),
  line: position.optional(),
  column: position.optional(),
  lineText: z.string().optional(),
});

const ABOUT_ERRORS = "Present when the run failed or was cancelled. Positions are in the code as its author typed it.";

export const runSummarySchema = z.object({
  id: z.string(),
  status: z.enum(["queued", "running", ...FINAL_STATUSES]),
  error: errorSummary.optional().describe(ABOUT_ERRORS),
  warnings,
  engine: z.enum(ENGINES).optional(),
  timeoutMs: z.number().describe("After defaults and clamping."),
  attempts: count,
  timings: z.object({ queuedMs: z.number(), runMs: z.number(), cpuMs: z.number() }),
  createdAt: z.iso.datetime(),
  endedAt: z.iso.datetime().optional(),
  tenant: z.string().optional(),
  workflowId: z.string().optional(),
  name: z.string().optional(),
  metadata: z.record(z.string(), z.string()).optional(),
}) satisfies z.ZodType<RunSummary>;

export const runSchema = runSummarySchema.extend({
  result: z.unknown().optional().describe("What the function returned. Absent for `undefined`."),
  yielded: z.array(z.unknown()).optional().describe("Agent profile: the values yielded so far."),
  error: errorSummary
    .extend({ stack: z.string().optional(), data: thrownFields, cause: errorCauseSchema.optional() })
    .optional()
    .describe(ABOUT_ERRORS),
  stdout: z.string().describe("What the function logged, with secrets masked."),
  calls: z
    .array(z.object({ kind: z.enum(["fetch", "api", "tool"]), name: z.string(), ok: z.boolean(), ms: z.number() }))
    .optional()
    .describe("For a run that called out, its first 100 calls. A fetch's name is its origin alone."),
  pendingCalls: z
    .array(z.object({ id: z.string(), name: z.string(), input: z.unknown() }))
    .optional()
    .describe("While it runs, the tool calls that have no answer."),
}) satisfies z.ZodType<Run>;

export const toolAnswerSchema = z.union([
  z.strictObject({ result: z.unknown().nonoptional() }),
  z.strictObject({ error: z.object({ message: z.string() }).describe("The code gets it as a thrown error.") }),
]) satisfies z.ZodType<ToolAnswer>;

export const submittedBatchSchema = z.object({
  id: z.string(),
  runs: z.array(runSchema).describe("In the order of the items."),
});

export const batchSchema = z.object({
  id: z.string(),
  total: count,
  queued: count,
  running: count,
  succeeded: count,
  failed: count,
  cancelled: count,
  finished: z.boolean(),
}) satisfies z.ZodType<Batch>;

export const expiredRunSchema = z.object({ id: z.string(), expired: z.literal(true) }) satisfies z.ZodType<ExpiredRun>;

export const batchPageSchema = z.object({ runs: z.array(z.union([runSchema, expiredRunSchema])) });

export const runListingSchema = z.object({
  runs: z.array(runSummarySchema).describe("Newest first."),
  next: z.string().optional().describe("The following page's `before`. Absent on the last page."),
}) satisfies z.ZodType<RunListing>;

export const feedPageSchema = z.object({
  runs: z.array(runSummarySchema),
  next: z.string().describe("The following page's `after`."),
  gap: z.boolean().describe("Some runs were dropped before they were read."),
}) satisfies z.ZodType<FeedPage>;

const usage = z.object({
  tenant: z.string().optional().describe("Absent for the runs that gave none."),
  day: z.iso.date(),
  runs: count,
  failed: count,
  runMs: z.number(),
  cpuMs: z.number(),
}) satisfies z.ZodType<Usage>;

export const usageSchema = z.object({ usage: z.array(usage) });

export const checkResultSchema = z.object({
  ok: z.boolean(),
  engine: z.enum(["isolate", "sandbox"]),
  sandbox: z
    .boolean()
    .optional()
    .describe("For code that needs a sandbox: whether some worker has one. Absent when none is connected."),
  isolateWouldDo: z
    .literal(true)
    .optional()
    .describe(
      "Present when the code goes to a sandbox, and an isolate has all that it imports. `engine` sends it there.",
    ),
  diagnostics: z.array(
    z.object({ code: z.enum(DIAGNOSTIC_CODES), message: z.string(), line: position, column: position }),
  ),
  warnings,
  references: z.object({ blocks: z.array(z.string()), env: z.array(z.string()) }),
}) satisfies z.ZodType<CheckResult>;

export const generatedSchema = z.object({ code: z.string(), check: checkResultSchema });

export const cancelledSchema = z.object({ cancelled: count.describe("How many runs had not finished.") });

export const refusalSchema = z.object({
  error: z.object({
    code: z.enum(Object.keys(REFUSAL_STATUS)),
    message: z.string().describe("Names the field or the setting."),
    id: z.string().optional().describe("For 409 and 410: the run or batch that the key's first request made."),
  }),
});

export const executeAnswerSchema = z.object({
  success: z.boolean(),
  output: z.object({ result: z.unknown(), stdout: z.string(), executionTime: z.number() }),
  error: z.string().optional(),
  debug: z
    .object({
      line: position.optional(),
      column: position.optional(),
      errorType: z.string(),
      lineContent: z.string().optional(),
      stack: z.string().optional(),
    })
    .optional(),
  __resolvedSecretNames: z.array(z.string()).optional().describe("The `envVars` names that the code refers to."),
});

export const probeSchema = z.object({ status: z.enum(["ok", "ready"]) });
