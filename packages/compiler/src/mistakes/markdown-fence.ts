import type { Problem } from "../compilation.ts";

export const FENCE = "```";

/** Code that was copied from a chat often brings its fence along. */
export const fenceProblem = (offset: number): Problem => ({
  code: "syntax_error",
  message: `This is a Markdown fence. Remove the ${FENCE} lines, and any text outside them.`,
  offset,
});
