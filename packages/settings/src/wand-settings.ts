import { LONGEST_TIMER_MS } from "@fnq/protocol";
import { z } from "zod";
import { integer, MINUTE_MS } from "./setting-types.ts";

/** The settings of the wand, which has a model write a function. Only the API reads them. */
export const wandSettings = {
  WAND_BASE_URL: z
    .string()
    .refine(
      (text) => /^https?:\/\/[^/?#@]+(?:\/[^?#]*)?$/i.test(text) && URL.canParse(text),
      "must be an http or https URL, with no password or query",
    )
    .optional()
    .describe("An OpenAI-compatible endpoint, up to but without `/chat/completions`. Without it the wand is off."),
  WAND_MODEL: z.string().optional().describe("The model that the wand asks. `WAND_BASE_URL` needs it."),
  WAND_API_KEY: z
    .string()
    .regex(/^[!-~]+$/, "must be printable ASCII, with no spaces")
    .optional()
    .describe("Sent to `WAND_BASE_URL` as a bearer token."),
  WAND_TIMEOUT_MS: integer(1, LONGEST_TIMER_MS)
    .default(2 * MINUTE_MS)
    .describe("How long the model has for one function, with its correction."),
  WAND_CONCURRENCY: integer(1, 128)
    .default(32)
    .describe("The functions that one API has written at once. A tenant may have up to half, and past that gets 429."),
};
