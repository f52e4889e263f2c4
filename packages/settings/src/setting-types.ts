import { LONGEST_TIMER_MS, MiB } from "@fnq/protocol";
import { z } from "zod";

export const MINUTE_MS = 60_000;

export function integer(min: number, max = Number.MAX_SAFE_INTEGER): z.ZodType<number> {
  const expected = max === Number.MAX_SAFE_INTEGER ? `${min} or more` : `from ${min} to ${max}`;
  return z
    .string()
    .refine(
      (text) => /^\d+$/.test(text) && Number(text) >= min && Number(text) <= max,
      `must be a whole number, ${expected}`,
    )
    .transform(Number);
}

export const flag = z.stringbool("must be true or false");
export const port = integer(0, 65_535);
export const seconds = integer(1, Math.floor(LONGEST_TIMER_MS / 1000));
/** V8's longest string is about twice this. */
export const textBytes = integer(1, 256 * MiB);
export const list = z.string().transform((text) => text.split(",").map((entry) => entry.trim()));
