// What the API answers, for its description. Each is tied to the type that the code works with.
import {
  type CheckResult,
  DIAGNOSTIC_CODES,
  ENGINES,
  ERROR_CODES,
  FINAL_STATUSES,
  REFUSAL_STATUS,
  type Run,
} from "@fnq/protocol";
import { z } from "zod";

const position = z.int().min(1);

export const runSchema = z.object({
  id: z.string(),
  status: z.enum(["queued", "running", ...FINAL_STATUSES]),
  result: z.unknown().optional().describe("What the function returned. Absent for `undefined`."),
  yielded: z.array(z.unknown()).optional().describe("Agent profile: the values yielded so far."),
  error: z
    .object({
      code: z.enum(ERROR_CODES),
      message: z.string(),
      name: z.string().optional(),
      line: position.optional(),
      column: position.optional(),
      lineText: z.string().optional(),
      stack: z.string().optional(),
    })
    .optional()
    .describe("Present when the run failed or was cancelled. Positions are in the code as its author typed it."),
  stdout: z.string().describe("What the function logged, with secrets masked."),
  engine: z.enum(ENGINES).optional(),
  timeoutMs: z.number().describe("After defaults and clamping."),
  createdAt: z.string(),
  attempts: z.int().min(0),
  timings: z.object({ queuedMs: z.number(), runMs: z.number(), cpuMs: z.number() }),
}) satisfies z.ZodType<Run>;

export const batchSchema = z.object({ runs: z.array(runSchema).describe("In the order of the items.") });

export const checkResultSchema = z.object({
  ok: z.boolean(),
  engine: z.enum(["isolate", "sandbox"]),
  diagnostics: z.array(
    z.object({ code: z.enum(DIAGNOSTIC_CODES), message: z.string(), line: position, column: position }),
  ),
  references: z.object({ blocks: z.array(z.string()), env: z.array(z.string()) }),
}) satisfies z.ZodType<CheckResult>;

export const cancelledSchema = z.object({ cancelled: z.int().min(0).describe("How many runs had not finished.") });

export const refusalSchema = z.object({
  error: z.object({
    code: z.enum(Object.keys(REFUSAL_STATUS)),
    message: z.string().describe("Names the field or the setting."),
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
