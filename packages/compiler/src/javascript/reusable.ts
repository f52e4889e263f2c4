// A reused context is frozen, and runs code as strict. Anything that would go differently there throws,
// and the run is then done again in a fresh context. This admits the code for which that is the whole
// difference: it cannot swallow the error, and strictness cannot change its meaning silently.
import { REUSABLE_GLOBALS } from "@fnq/protocol/plain";
import type { Node } from "acorn";
import type { Unit } from "./unit.ts";

/** Analysing more would cost more than a context does. */
const MAX_CHARS = 64 * 1024;
const GLOBALS = new Set([...REUSABLE_GLOBALS, "params", "environmentVariables"]);
/** Only sloppy functions have these of their own. */
const SLOPPY_NAMES = new Set<unknown>(["arguments", "caller"]);

const isInside = (inner: Node, outer: Node): boolean => outer.start <= inner.start && inner.end <= outer.end;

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

function dependsOnSloppyMode({ syntax }: Unit): boolean {
  const words = [
    ...syntax.all("Identifier").map(({ name }) => name),
    ...syntax.all("Literal").map(({ value }) => value),
    ...syntax.all("TemplateElement").map(({ value }) => value.cooked),
  ];
  if (words.some((word) => SLOPPY_NAMES.has(word))) return true;

  // A function declared in a block is also visible outside it.
  const bodies = syntax
    .all("FunctionDeclaration", "FunctionExpression", "ArrowFunctionExpression")
    .map(({ body }) => body);
  const hoisted = new Set<Node>(
    [syntax.tree, ...bodies].flatMap((body) =>
      body.type === "Program" || body.type === "BlockStatement" ? body.body : [],
    ),
  );
  if (syntax.all("FunctionDeclaration").some((node) => !hoisted.has(node))) return true;

  // Where `this` would be the global object, strict code gets undefined, and reading a member of that throws.
  const receivers = new Set<Node>(
    syntax.all("MemberExpression").flatMap(({ object, optional }) => (optional ? [] : [object])),
  );
  const methods = syntax.all("MethodDefinition").map(({ value }) => value);
  return [...syntax.all("ThisExpression").filter((node) => !receivers.has(node)), ...syntax.all("Super")].some(
    (node) => !methods.some((method) => isInside(node, method)),
  );
}

/** If a function body may be tried in a reused context, removes its catch clauses and returns true. */
export function prepareForReuse(unit: Unit): boolean {
  const { code, syntax, rewrite } = unit;
  if (code.length > MAX_CHARS) return false;
  if (syntax.all("ImportDeclaration", "ImportExpression").length > 0) return false;
  if (canSwallowErrors(unit) || dependsOnSloppyMode(unit)) return false;
  if (unit.freeNames().some(({ name }) => !GLOBALS.has(name))) return false;

  for (const { start, block, handler } of syntax.all("TryStatement")) {
    rewrite.replace({ start, end: block.start }, "");
    if (handler) rewrite.replace(handler, "");
  }
  return true;
}
