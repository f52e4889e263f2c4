// Lets sloppy code run as strict. Most of what differs between the two is an error in strict code.
// This deals with the rest, which would change a result silently.
import type { FunctionDeclaration, Node } from "acorn";
import { isInside } from "./parser.ts";
import type { Unit } from "./unit.ts";

/** The statements of the code or of one function, with the offset at which they start. */
interface Body {
  owner: Node;
  start: number;
  statements: Node[];
}

function functionBodies({ syntax }: Unit): Body[] {
  const inner = syntax.all("FunctionDeclaration", "FunctionExpression", "ArrowFunctionExpression").flatMap((owner) => {
    const { body } = owner;
    return body.type === "BlockStatement" ? [{ owner, start: body.start + 1, statements: body.body }] : [];
  });
  return [{ owner: syntax.tree, start: 0, statements: syntax.tree.body }, ...inner];
}

/** The functions that own `arguments` and `caller`: those that are not strict, arrows, methods, generators or async. */
function sloppyFunctions({ syntax }: Unit, bodies: Body[]): Set<Node> {
  const isUseStrict = (statement: Node): boolean => "directive" in statement && statement.directive === "use strict";
  const strictParts = [
    ...syntax.all("ClassDeclaration", "ClassExpression"),
    ...bodies.flatMap(({ owner, statements }) => (statements.some(isUseStrict) ? [owner] : [])),
  ];
  const methods = new Set<Node>(
    syntax.all("Property").flatMap(({ method, kind, value }) => (method || kind !== "init" ? [value] : [])),
  );
  return new Set(
    syntax
      .all("FunctionDeclaration", "FunctionExpression")
      .filter((node) => !node.generator && !node.async && !methods.has(node))
      .filter((node) => !strictParts.some((part) => isInside(node, part))),
  );
}

function outsideClassMethods({ syntax }: Unit, type: "ThisExpression" | "Super"): Node[] {
  const methods = syntax.all("MethodDefinition").map(({ value }) => value);
  return syntax.all(type).filter((node) => !methods.some((method) => isInside(node, method)));
}

/** Whether the code has a silent difference that no guard covers. */
function dependsOnSloppyMode(unit: Unit, bodies: Body[], sloppy: Set<Node>): boolean {
  const { syntax } = unit;
  // Its entries are tied to the parameters.
  if (unit.usesName("arguments")) return true;

  // A function declared in a block is also visible outside it.
  const hoisted = new Set(bodies.flatMap(({ statements }) => statements));
  if (syntax.all("FunctionDeclaration").some((node) => !hoisted.has(node))) return true;

  // An anonymous function takes its name from these places, which a guard around it would prevent.
  const named = [
    ...syntax.all("Property").map(({ value }) => value),
    ...syntax
      .all("AssignmentExpression", "AssignmentPattern")
      .flatMap(({ left, right }) => (left.type === "Identifier" ? [right] : [])),
  ];
  if (named.some((node) => node.type === "FunctionExpression" && !node.id && sloppy.has(node))) return true;

  // It passes on `this` without naming it.
  return outsideClassMethods(unit, "Super").length > 0;
}

/**
 * Passes each sloppy `function`, and each `this` that sloppy code may have coerced, through its guard.
 * Where that would not be enough, it changes nothing and returns false.
 */
export function guardSloppyCode(unit: Unit): boolean {
  const { syntax, rewrite } = unit;
  const guards = `${rewrite.runtime}.guards`;
  const bodies = functionBodies(unit);
  const sloppy = sloppyFunctions(unit, bodies);
  if (dependsOnSloppyMode(unit, bodies, sloppy)) return false;

  for (const { start, statements } of bodies) {
    const declarations = statements.filter((node): node is FunctionDeclaration => node.type === "FunctionDeclaration");
    // Of two with one name, the last counts.
    for (const [name, node] of new Map(declarations.map((node) => [node.id.name, node]))) {
      if (sloppy.has(node)) rewrite.insert(start, `${guards}.sloppyFunction(${name});`);
    }
  }

  const variables = new Map(syntax.all("VariableDeclarator").map(({ id, init }) => [init, id]));
  for (const node of syntax.all("FunctionExpression").filter((node) => sloppy.has(node))) {
    const variable = variables.get(node);
    const key = JSON.stringify([variable?.type === "Identifier" ? variable.name : ""]);
    const [open, close] = variable ? [`{ ${key}: `, ` }${key}`] : ["", ""];
    // Replacing its own first and last characters keeps the guard inside any other edit around the function.
    rewrite.replace({ start: node.start, end: node.start + 1 }, `(${guards}.sloppyFunction(${open}f`);
    rewrite.replace({ start: node.end - 1, end: node.end }, `}${close}))`);
  }

  // A tagged template is the one form of call that can both start a statement and follow `new`.
  for (const node of outsideClassMethods(unit, "ThisExpression"))
    rewrite.replace(node, `${guards}.receiver\`\${this}\``);
  return true;
}
