import type { Expression, Node } from "acorn";
import { isInside } from "./parser.ts";
import type { Unit } from "./unit.ts";

/**
 * A thrown string and a result that is not JSON have no stack to take a position from,
 * so the statements that produce them tell the runtime where they are.
 *
 * An error that an imported module makes in a callback of its own has a stack, but none of the author's frames. So in
 * code with imports, each promise that is awaited or returned is watched as well.
 */
export function markStatements(unit: Unit, entry: Node | undefined, hasImports = false): void {
  const { syntax, rewrite } = unit;
  const marked = new Set<number>();
  const mark = (statement: Node, argument: Expression, method: "mark" | "watch" = "mark"): void => {
    rewrite.insert(argument.start, ` ${rewrite.runtime}.${method}(${statement.start}, (`);
    rewrite.insert(argument.end, "))");
    marked.add(statement.end);
  };

  for (const statement of syntax.all("ThrowStatement")) {
    if (statement.argument.type !== "NewExpression") mark(statement, statement.argument);
  }
  for (const statement of syntax.all("ReturnStatement", "YieldExpression")) {
    const inEntry = entry && syntax.functionDepth(statement) === 1 && isInside(statement, entry);
    if (!inEntry || !statement.argument) continue;
    mark(statement, statement.argument);
    if (hasImports) mark(statement, statement.argument, "watch");
  }
  for (const expression of hasImports ? syntax.all("AwaitExpression") : [])
    mark(expression, expression.argument, "watch");
  // A line that starts with a bracket cannot continue `n++`, but it would continue the call that now surrounds it.
  for (const end of marked) if (syntax.impliedSemicolons.has(end)) rewrite.insert(end, ";");
}
