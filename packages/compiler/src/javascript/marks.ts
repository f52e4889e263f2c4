import type { Expression, Node } from "acorn";
import type { Unit } from "./unit.ts";

/** The things that are thrown without a stack. */
const STACKLESS = new Set(["Literal", "TemplateLiteral", "ObjectExpression", "ArrayExpression", "BinaryExpression"]);

/**
 * A thrown string and a result that is not JSON have no stack to take a position from,
 * so the statements that produce them tell the runtime where they are.
 */
export function markStatements(unit: Unit, entry: Node | undefined): void {
  const { syntax, rewrite } = unit;
  const mark = (statement: Node, argument: Expression): void => {
    rewrite.insert(argument.start, ` ${rewrite.runtime}.mark(${statement.start}, (`);
    rewrite.insert(argument.end, "))");
  };

  for (const statement of syntax.all("ThrowStatement")) {
    if (STACKLESS.has(statement.argument.type)) mark(statement, statement.argument);
  }
  if (!entry) return;
  for (const statement of syntax.all("ReturnStatement", "YieldExpression")) {
    const inEntry =
      syntax.functionDepth(statement) === 1 && entry.start <= statement.start && statement.end <= entry.end;
    if (inEntry && statement.argument) mark(statement, statement.argument);
  }
}
