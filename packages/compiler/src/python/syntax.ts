// Judges Python's syntax with Ruff's parser, as WebAssembly, so that a check needs neither Python nor a sandbox.
// A run does not use it: the sandbox's own Python parses the code anyway.
import { createRequire } from "node:module";
import type * as Ruff from "@astral-sh/ruff-wasm-nodejs";
import type { Problem } from "../compilation.ts";

const PARSE_ERROR = /^([^]*) at byte range (\d+)\.\.\d+$/;
/** The guest accepts a body that is indented throughout, by putting this before it. */
const OPEN_BLOCK = "if True:\n";

let workspace: Ruff.Workspace | undefined;

/** A new instance on each call. */
function loadRuff(): Ruff.Workspace {
  const load = createRequire(import.meta.url);
  const path = load.resolve("@astral-sh/ruff-wasm-nodejs");
  const { Workspace, PositionEncoding } = load(path) as typeof Ruff;
  delete load.cache[path];
  return new Workspace({}, PositionEncoding.Utf16);
}

/** The first syntax error of a program, with an offset into it. */
export function syntaxProblem(program: string, { indented }: { indented: boolean }): Problem | undefined {
  const prefix = indented ? OPEN_BLOCK : "";
  workspace ??= loadRuff();
  try {
    // This is the cheapest call that throws a parse error. `check` would also apply a module's rules of scope, which
    // are not a function body's, and takes quadratic time and memory.
    workspace.comments(prefix + program);
    return undefined;
  } catch (error) {
    const [, message, bytes] = PARSE_ERROR.exec((error as Error).message) ?? [];
    if (message === undefined) {
      // The parser ran out of stack, which leaves its memory in an unknown state. The code may still be valid.
      workspace = undefined;
      return undefined;
    }
    const offset = Buffer.from(prefix + program).toString("utf8", 0, Number(bytes)).length - prefix.length;
    return { code: "syntax_error", message, offset: Math.max(offset, 0) };
  }
}
