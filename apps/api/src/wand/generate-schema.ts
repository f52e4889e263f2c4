import { runRequestSchema } from "@fnq/protocol/schema";
import { z } from "zod";

const MAX_PROMPT_CHARS = 32_000;

export const generateRequestSchema = runRequestSchema
  .pick({
    profile: true,
    language: true,
    engine: true,
    packages: true,
    params: true,
    blocks: true,
    context: true,
    env: true,
    tools: true,
    apis: true,
    tenant: true,
  })
  .extend({
    prompt: z
      .string()
      .max(MAX_PROMPT_CHARS)
      .regex(/\S/, "must describe the function")
      .describe("What the function should do, or how `code` should change."),
    code: z.string().optional().describe("The function to change."),
  });
