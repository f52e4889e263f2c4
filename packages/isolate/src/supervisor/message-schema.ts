// The shapes that a runner's messages must have. Fields that are not named here are dropped.
import { scanJson } from "@fnq/json";
import { ERROR_CODES, type ErrorCause, WARNING_CODES } from "@fnq/protocol";
import { z } from "zod";
import type { FromRunner } from "../channel/messages.ts";

/** Results and yielded values are spliced into answers as they are. `1,"status":"failed"` would forge a field there. */
function isJson(text: unknown): boolean {
  try {
    return typeof text === "string" && Boolean(scanJson(text));
  } catch {
    return false;
  }
}

const amount = z.number().nonnegative();
const text = z.string().optional();
const flag = z.boolean().optional();
const position = { line: z.int().optional(), column: z.int().optional() };

const thrown = {
  name: text,
  message: z.string(),
  data: z.custom<Record<string, unknown>>((data) => Object(data) === data && !Array.isArray(data)).optional(),
  cause: z.lazy((): z.ZodType<ErrorCause> => z.object(thrown)).optional(),
};

const item = z.object({ result: z.string().refine(isJson).optional(), log: text, runMs: amount, cpuMs: amount });

const result = item.extend({
  error: z
    .object({ code: z.enum(ERROR_CODES), ...thrown, ...position, stack: text, offset: z.int().optional() })
    .optional(),
  warnings: z
    .array(z.object({ code: z.enum(WARNING_CODES), message: z.string().max(1000), ...position }))
    .max(WARNING_CODES.length)
    .optional(),
  warm: flag,
  reused: flag,
  onlyComputed: flag,
  items: z.array(item.nullable()).optional(),
});

const status = z.object({
  residentBytes: amount,
  tenants: z.array(z.tuple([z.string(), amount])),
  idleBytes: amount,
  waitingTurns: amount,
  waitingSlowCalls: amount,
});

const id = z.int();

const schema: z.ZodType<FromRunner> = z.discriminatedUnion("type", [
  z.object({ type: z.literal("ready") }),
  z.object({ type: z.literal("status"), status }),
  z.object({ type: z.literal("progress"), id, busy: z.boolean(), log: z.string() }),
  z
    .object({ type: z.literal("request"), id, requestId: id, operation: z.string(), args: z.array(z.unknown()) })
    .refine(({ operation, args }) => operation !== "yield" || isJson(args[0])),
  z.object({ type: z.literal("done"), id, result, shed: flag }),
  z.object({ type: z.literal("returned"), id, reason: z.enum(["wedged", "memory", "ttl"]) }),
  z.object({ type: z.literal("wedged"), tenant: z.string() }),
  z.object({ type: z.literal("hogged"), tenant: z.string() }),
]);

/** Undefined for data that is not a message. */
export function checkMessage(data: unknown): FromRunner | undefined {
  try {
    return schema.parse(data);
  } catch {
    return undefined;
  }
}
