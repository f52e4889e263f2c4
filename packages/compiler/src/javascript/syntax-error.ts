import type { Problem, Source } from "../compilation.ts";
import { fenceProblem } from "../mistakes/markdown-fence.ts";
import type { References } from "../references/references.ts";
import { parsesAsTypeScript } from "../typescript/parser.ts";

const TOO_DEEP = "The code nests too deeply to be compiled.";
const IS_TYPESCRIPT = 'This looks like TypeScript. Set language to "typescript".';
const REFERENCE_FORMS = {
  workflow: "A reference has the form <block.field[0]>, with no quotes or expressions inside.",
  tool: "In the tool profile, a reference has the form {{block.field[0]}}.",
  agent: "An agent function has no references: its inputs are its arguments.",
};

/** What to tell the author about an error that the parser threw. Any other error is thrown on. */
export function explainParseError(error: unknown, code: string, source: Source, references: References): Problem {
  if (!(error instanceof Error) || !["SyntaxError", "RangeError"].includes(error.name)) throw error;
  const offset = "pos" in error ? Number(error.pos) : 0;
  const problem = (message: string): Problem => ({ code: "syntax_error", message, offset });
  if (error.name === "RangeError" || error.message.startsWith("Not enough stack space")) return problem(TOO_DEEP);

  const fence = code.search(/^```/m);
  if (fence !== -1) return fenceProblem(fence);
  const said = error.message.replace(/\.?( \(\d+:\d+\))?$/, "");
  const { language, profile } = source;
  const isTypeScript = language === "javascript" && parsesAsTypeScript(code, profile, references);
  const mayBeReference = said === "Unexpected token" && code[offset] === "<";
  const hints = [mayBeReference && REFERENCE_FORMS[profile], isTypeScript && IS_TYPESCRIPT].filter(Boolean);
  return problem(hints.length > 0 ? `${said}. ${hints.join(" ")}` : said);
}
