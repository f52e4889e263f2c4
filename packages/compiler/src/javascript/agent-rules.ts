import { AGENT_GLOBALS, BLOCKED_IN_AGENT, FROZEN_ADVICE } from "@fnq/engine";
import type { AnyNode, Identifier, MemberExpression, Node } from "acorn";
import type { Problem } from "../compilation.ts";
import type { Unit } from "./unit.ts";

const BUILT_INS = new Set(AGENT_GLOBALS);
/** Calls that change their first argument, or throw. Those of `Reflect` only answer false. */
const MUTATORS = new Set(
  ["assign", "defineProperty", "defineProperties", "setPrototypeOf"].map((name) => `Object.${name}`),
);

function memberName({ computed, property }: MemberExpression): string | undefined {
  if (!computed) return property.type === "Identifier" ? property.name : undefined;
  return property.type === "Literal" ? String(property.value) : undefined;
}

/**
 * Reports blocked names and writes to built-ins. Each such use is also rewritten to throw its
 * diagnostic's own message, so a run gives the same advice as the check.
 */
export function applyAgentRules(unit: Unit): void {
  const { syntax } = unit;
  const globals = new Set<Node>(unit.globals());
  const shorthands = new Set<number>(
    syntax.all("Property").flatMap(({ shorthand, start }) => (shorthand ? [start] : [])),
  );
  const refused = new Set<Node>();

  const rootOf = (node: AnyNode): Identifier | undefined => {
    while (node.type === "MemberExpression" || node.type === "ChainExpression") {
      node = node.type === "MemberExpression" ? node.object : node.expression;
    }
    return globals.has(node) ? (node as Identifier) : undefined;
  };
  /** `name` or `name.member` for a global, also when it is reached through `globalThis`. */
  const globalName = (node: AnyNode, depth = 0): string | undefined => {
    if (node.type === "Identifier") return globals.has(node) ? node.name : undefined;
    const owner = node.type === "MemberExpression" && depth < 2 && globalName(node.object, depth + 1);
    return owner ? `${owner}.${memberName(node)}`.replace(/^globalThis\./, "") : undefined;
  };
  const refuse = (
    code: Problem["code"],
    node: AnyNode,
    message: string,
    throws: "ReferenceError" | "TypeError" | "EvalError",
  ): void => {
    const root = rootOf(node);
    if (!root || refused.has(root)) return;
    refused.add(root);
    unit.report(code, node, message);
    const read = unit.slot({ throws: { name: throws, message } }, root.name);
    unit.rewrite.replace(root, shorthands.has(root.start) ? `${root.name}:${read}` : read);
  };

  for (const use of unit.globals()) {
    const message = BUILT_INS.has(use.name) ? undefined : BLOCKED_IN_AGENT.get(use.name);
    if (message) refuse("blocked_name", use, message, "ReferenceError");
  }

  // Code may ask whether something is there: with `typeof`, or by reading it from `globalThis` and going no further.
  const probed = new Set<Node>(
    syntax.all("UnaryExpression").flatMap((node) => (node.operator === "typeof" ? [node.argument] : [])),
  );
  const reliedOn = new Set<Node>([
    ...syntax.all("MemberExpression", "CallExpression").flatMap((node) => {
      if (node.optional) return [];
      return [node.type === "MemberExpression" ? node.object : node.callee];
    }),
    ...syntax.all("NewExpression").map(({ callee }) => callee),
  ]);
  for (const member of syntax.all("MemberExpression")) {
    const name = globalName(member) ?? "";
    const isUse = name.includes(".") ? !probed.has(member) : reliedOn.has(member) && !BUILT_INS.has(name);
    const message = isUse && BLOCKED_IN_AGENT.get(name);
    if (message) refuse("blocked_name", member, message, "TypeError");
  }

  const write = (target: AnyNode | undefined): void => {
    if (!target || !BUILT_INS.has(rootOf(target)?.name ?? "")) return;
    const message = `${unit.text(target).slice(0, 100)} cannot be changed. ${FROZEN_ADVICE}`;
    refuse("builtin_write", target, message, "TypeError");
  };
  for (const { left } of syntax.all("AssignmentExpression", "ForOfStatement", "ForInStatement")) write(left);
  for (const { argument } of syntax.all("UpdateExpression")) write(argument);
  for (const { operator, argument } of syntax.all("UnaryExpression")) if (operator === "delete") write(argument);
  for (const call of syntax.all("CallExpression", "NewExpression")) {
    const name = globalName(call.callee) ?? "";
    if (MUTATORS.has(name)) write(call.arguments[0]);
    if (name === "Function") refuse("blocked_name", call.callee, BLOCKED_IN_AGENT.get(name) ?? "", "EvalError");
  }
}

const REFUSED_WRITE = /^Cannot (?:add|define|redefine|delete|assign to read only) property|is not extensible$/;
const FREEZES = /\b(?:freeze|seal|preventExtensions|definePropert(?:y|ies))\b/;

/** Adds the advice to V8's own message for a write that syntax cannot see, unless the object may be the author's. */
export function withAgentAdvice(message: string, code: string): string {
  return REFUSED_WRITE.test(message) && !FREEZES.test(code) ? `${message}. ${FROZEN_ADVICE}` : message;
}
