// A reused context is frozen, and runs code as strict. Anything that would go differently there throws,
// and the run is then done again in a fresh context. This admits the code for which that is the whole
// difference: it cannot swallow the error, and strictness cannot change its meaning silently.
import { REUSABLE_GLOBALS, REUSABLE_MODULE } from "@fnq/engine";
import type { ImportSite } from "./isolate-imports.ts";
import { isInside } from "./parser.ts";
import { guardSloppyCode } from "./sloppy-mode.ts";
import type { Unit } from "./unit.ts";

/** Analysing more would cost more than a context does. */
const MAX_CHARS = 64 * 1024;
const GLOBALS = new Set([...REUSABLE_GLOBALS, "params", "environmentVariables", "require"]);

function canSwallowErrors({ syntax }: Unit): boolean {
  const declarations = syntax.all("VariableDeclaration");
  const vars = declarations.filter(({ kind }) => kind === "var");
  return (
    syntax.all("FunctionDeclaration", "FunctionExpression", "ArrowFunctionExpression").some((node) => node.async) ||
    // What a thenable throws once it has resolved is lost.
    syntax.all("AwaitExpression").length > 0 ||
    syntax.all("ForOfStatement").some((node) => node.await) ||
    declarations.some(({ kind }) => kind.includes("using")) ||
    // A catch clause is removed, which must not undeclare anything.
    syntax
      .all("TryStatement")
      .some(({ finalizer, handler }) => finalizer || vars.some((node) => handler && isInside(node, handler)))
  );
}

/** If a function body may be tried in a reused context, rewrites it for that and returns true. */
export function prepareForReuse(unit: Unit, imports: ImportSite[]): boolean {
  const { code, syntax, rewrite } = unit;
  if (code.length > MAX_CHARS) return false;
  if (syntax.all("ImportExpression").length > 0) return false;
  if (imports.some(({ specifier = "" }) => !REUSABLE_MODULE.names.includes(specifier))) return false;
  if (canSwallowErrors(unit)) return false;
  if (unit.freeNames().some(({ name }) => !GLOBALS.has(name))) return false;
  if (!guardSloppyCode(unit)) return false;

  for (const { start, block, handler } of syntax.all("TryStatement")) {
    rewrite.replace({ start, end: block.start }, "");
    if (handler) rewrite.replace(handler, "");
  }
  return true;
}
