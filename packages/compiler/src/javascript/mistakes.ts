// Finds what parses, and is still not what its author meant.
import type { AnyNode, Node } from "acorn";
import { FENCE, fenceProblem } from "../mistakes/markdown-fence.ts";
import { type Named, neverCalled } from "../mistakes/never-called.ts";
import { unknownCalls } from "../mistakes/unknown-call.ts";
import { constantText, exportName } from "./imports.ts";
import type { Unit } from "./unit.ts";

/** To JavaScript a fence is an empty template that tags another, which parses and then throws. */
export function reportFence({ code, syntax, problems }: Unit): void {
  const fence = syntax.all("TaggedTemplateExpression").find(({ quasi }) => code.startsWith(FENCE, quasi.start - 2));
  if (fence) problems.push(fenceProblem(fence.quasi.start - 2));
}

function functionsDeclaredBy(statement: AnyNode): Named[] {
  const { start, end } = statement;
  if (statement.type === "FunctionDeclaration" && statement.id) return [{ name: statement.id.name, start, end }];
  if (statement.type !== "VariableDeclaration") return [];
  return statement.declarations.flatMap(({ id, init, start, end }) =>
    id.type === "Identifier" && init?.type.endsWith("FunctionExpression") ? [{ name: id.name, start, end }] : [],
  );
}

export function reportNeverCalled({ syntax, problems }: Unit): void {
  if (syntax.all("ReturnStatement").some((node) => node.argument && syntax.functionDepth(node) === 1)) return;
  problems.push(...neverCalled(syntax.tree.body.flatMap(functionsDeclaredBy), syntax.all("Identifier")));
}

/** Reports each `apis.execute("name")` that names none of the request's APIs. */
export function reportUnknownApis(unit: Unit, known: string[]): void {
  const globals = new Set<Node>(unit.globals().filter(({ name }) => name === "apis"));
  // What each imported name stands for: "execute", or "apis" for the whole module.
  const imported = new Map<string, string>();
  for (const { source, specifiers } of unit.syntax.all("ImportDeclaration")) {
    for (const specifier of source.value === "apis" ? specifiers : []) {
      const isExecute = specifier.type === "ImportSpecifier" && exportName(specifier.imported) === "execute";
      imported.set(specifier.local.name, isExecute ? "execute" : "apis");
    }
  }
  const isImported = (node: AnyNode, what: string): boolean =>
    node.type === "Identifier" && imported.get(node.name) === what;
  const isExecute = (node: AnyNode): boolean =>
    node.type === "MemberExpression"
      ? !node.computed &&
        unit.text(node.property) === "execute" &&
        (globals.has(node.object) || isImported(node.object, "apis"))
      : isImported(node, "execute");

  const calls = unit.syntax.all("CallExpression").flatMap(({ callee, arguments: [first] }) => {
    const name = constantText(first);
    return first && name !== undefined && isExecute(callee) ? [{ name, offset: first.start }] : [];
  });
  for (const problem of unknownCalls("api", calls, known)) unit.problems.push(problem);
}

/** Reports each `tools.name(…)` that names none of the request's tools. */
export function reportUnknownTools(unit: Unit, known: string[]): void {
  const globals = new Set<Node>(unit.globals().filter(({ name }) => name === "tools"));
  const calls = unit.syntax.all("CallExpression").flatMap(({ callee }) => {
    if (callee.type !== "MemberExpression" || !globals.has(callee.object)) return [];
    const name = callee.computed ? constantText(callee.property) : unit.text(callee.property);
    return name === undefined || name in Object.prototype ? [] : [{ name, offset: callee.property.start }];
  });
  for (const problem of unknownCalls("tool", calls, known)) unit.problems.push(problem);
}
