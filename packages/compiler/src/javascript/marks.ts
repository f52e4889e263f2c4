import type { Expression, Node } from "acorn";
import { isInside } from "./parser.ts";
import type { Unit } from "./unit.ts";

/**
 * A thrown string and a result that is not JSON have no stack to take a position from,
 * so the statements that produce them tell the runtime where they are.
 */
export function markStatements(unit: Unit, entry: Node | undefined): void {
  const { syntax, rewrite } = unit;
  const marked = new Set<number>();
  const mark = (statement: Node, argument: Expression): void => {
    rewrite.insert(argument.start, ` ${rewrite.runtime}.mark(${statement.start}, (`);
    rewrite.insert(argument.end, "))");
    marked.add(statement.end);
  };

  for (const statement of syntax.all("ThrowStatement")) {
    if (statement.argument.type !== "NewExpression") mark(statement, statement.argument);
  }
  for (const statement of syntax.all("ReturnStatement", "YieldExpression")) {
    const inEntry = entry && syntax.functionDepth(statement) === 1 && isInside(statement, entry);
    if (inEntry && statement.argument) mark(statement, statement.argument);
  }
  // A line that starts with a bracket cannot continue `n++`, but it would continue the call that now surrounds it.
  for (const end of marked) if (syntax.impliedSemicolons.has(end)) rewrite.insert(end, ";");
}
