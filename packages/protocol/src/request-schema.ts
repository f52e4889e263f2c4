import { z } from "zod";
import { LANGUAGES, PROFILES } from "./profiles.ts";

const isObject = (value: unknown): value is object =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** An object with any keys. Unlike `z.record`, it makes no copy, and `__proto__` is a key like any other. */
export function dictionary<Value = unknown>(
  values?: z.ZodType<Value>,
): z.ZodType<Record<string, Value>, Record<string, Value>> {
  return z
    .unknown()
    .check(({ value, issues }) => {
      if (!isObject(value)) return void issues.push({ code: "invalid_type", expected: "object", input: value });
      if (!values) return;
      for (const [key, entry] of Object.entries(value)) {
        const [issue] = values.safeParse(entry).error?.issues ?? [];
        if (issue)
          return void issues.push({ code: "custom", message: issue.message, path: [key, ...issue.path], input: entry });
      }
    })
    .meta({
      type: "object",
      additionalProperties: values ? { ...z.toJSONSchema(values), $schema: undefined } : true,
    }) as z.ZodType<Record<string, Value>, Record<string, Value>>;
}

/** A caller's name for something. It must survive UTF-8, or two names could meet in one key. */
export const identifier = z
  .string()
  .min(1)
  .max(256)
  .refine((text) => text.isWellFormed(), "must be valid Unicode");

const HTTP_TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;

const api = z.strictObject({
  url: z.string().regex(/^https?:\/\/[^/]/i, "must be an http or https URL"),
  method: z.string().regex(HTTP_TOKEN, "must be an HTTP method").optional(),
  headers: dictionary(z.string().regex(/^[\t\u0020-\u007e\u0080-\u00ff]*$/, "must be one line of Latin-1 text"))
    .refine(
      (headers) => Object.keys(headers ?? {}).every((name) => HTTP_TOKEN.test(name)),
      "has an invalid header name",
    )
    .optional(),
});

const scalar = z.union([z.string(), z.number(), z.boolean()], "must be a string, a number or a boolean");

const MAX_METADATA_BYTES = 1024;

const limits = z.strictObject({
  memoryMb: z.int().min(16).optional().describe("In place of ISOLATE_MEMORY_MB or SANDBOX_MEMORY_MB."),
  cpuMs: z.number().positive().optional().describe("The run's own CPU time. Waiting is free."),
  calls: z
    .int()
    .nonnegative()
    .optional()
    .describe("Requests by `fetch` in an isolate, API calls and tool calls, together."),
  concurrency: z.int().positive().optional().describe("The most runs of this tenant that run at once."),
  egress: z.array(z.string().max(300)).max(1000).optional().describe("Entries like those of EGRESS_ALLOWLIST."),
});

const metadata = dictionary(z.string()).refine(
  (value) => new TextEncoder().encode(JSON.stringify(value)).length <= MAX_METADATA_BYTES,
  `must be at most ${MAX_METADATA_BYTES} bytes as JSON`,
);

export const runRequestSchema = z.strictObject({
  code: z.string().describe("The function."),
  language: z.enum(LANGUAGES).default("javascript").describe("Python is for the workflow profile only."),
  profile: z.enum(PROFILES).default("workflow").describe("The dialect that the code is written in."),
  params: dictionary().optional().describe("Reaches the code as `params`."),
  blocks: dictionary()
    .optional()
    .describe("Upstream outputs by block name. `null` stands for a block that did not run."),
  env: dictionary(scalar).optional().describe("Variables by name. Values reach the code as strings."),
  secrets: z.array(z.string()).optional().describe("The names in `env` to mask. All of them by default."),
  timeoutMs: z.number().nonnegative().optional().describe("Wall time from the start of execution."),
  ttlMs: z.number().positive().optional().describe("The longest wait in the queue."),
  workflow: z
    .strictObject({
      id: identifier,
      timeoutMs: z.number().positive().optional(),
      deadline: z.iso.datetime({ offset: true }).optional(),
    })
    .optional()
    .describe("One execution of a workflow. The first limit fixes its deadline, and later ones can only shorten it."),
  name: identifier.optional().describe("Makes this run a block for the workflow's later runs."),
  tenant: identifier.optional().describe("The caller's own customer: the unit of fairness and of warm state."),
  retrySafe: z.boolean().default(false).describe("The run may be repeated even after it has called out."),
  limits: limits.optional().describe("The tenant's plan. Each is within the operator's caps."),
  metadata: metadata.optional().describe("Strings for the caller's own use. The code does not see them."),
  engine: z
    .enum(["isolate", "sandbox"])
    .optional()
    .describe(
      "For the workflow profile's JavaScript and TypeScript. By default, imports go where IMPORTS_ENGINE says.",
    ),
  tools: z.array(identifier).max(1000).optional().describe("The names of functions that the caller will answer."),
  packages: z.array(z.string().min(1).max(256)).max(100).optional().describe("pip or npm specs."),
  context: dictionary().optional().describe("Agent profile: the function's second argument."),
  apis: dictionary(api).optional().describe("What `apis.execute` may call, by name."),
});

export const batchRequestSchema = runRequestSchema.extend({
  concurrency: z.int().positive().optional().describe("The most items that run at once."),
  items: z
    .array(z.strictObject({ params: dictionary().optional(), blocks: dictionary().optional() }))
    .describe("One run each. An item is laid over the shared `params` and `blocks` by top-level key."),
});

export type RunRequest = z.input<typeof runRequestSchema>;
export type BatchRequest = z.input<typeof batchRequestSchema>;
