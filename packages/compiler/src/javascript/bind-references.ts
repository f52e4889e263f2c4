import type { Path } from "@fnq/engine";
import { type AnyNode, type Literal, type Node, parseExpressionAt, type TemplateLiteral } from "acorn";
import type { Span } from "../compilation.ts";
import { isEscaped } from "../references/grammar.ts";
import type { Reference, References } from "../references/references.ts";
import type { Unit } from "./unit.ts";

/** Replaces each reference with a read from the runtime's bindings. No value ever enters the source. */
export function bindReferences(unit: Unit, references: References): void {
  const joined = joinedToText(unit);
  for (const found of unit.syntax.references) {
    const path = references.inCode(found);
    if (!path) continue;
    const binding = joined.has(found.start) ? { value: path, inString: true } : { value: path };
    unit.rewrite.replace(found, unit.slot(binding, found.text));
  }

  const keys = new Set<Node>(
    unit.syntax
      .all("Property", "MethodDefinition", "PropertyDefinition")
      .flatMap(({ key, computed }) => (computed ? [] : [key])),
  );
  // Nothing reads such a string, and as an expression it would cancel a "use strict" after it.
  const directives = new Set<Node>(
    unit.syntax.all("ExpressionStatement").flatMap(({ directive, expression }) => (directive ? [expression] : [])),
  );
  for (const literal of unit.syntax.all("Literal")) {
    if (typeof literal.value === "string" && !directives.has(literal))
      bindInString(unit, references, literal, keys.has(literal));
    if (literal.regex) bindInPattern(unit, references, literal, literal.regex.flags);
  }
  for (const template of unit.syntax.all("TemplateLiteral")) bindInTemplate(unit, references, template);
}

/** The offsets of the literals and references whose value is only made into text, as in `${a}` and `"/" + a`. */
function joinedToText({ syntax }: Unit): Set<number> {
  const tagged = new Set<Node>(syntax.all("TaggedTemplateExpression").map(({ quasi }) => quasi));
  const operands: AnyNode[] = syntax
    .all("TemplateLiteral")
    .flatMap((node) => (tagged.has(node) ? [] : node.expressions));
  // An inner sum is listed before the one that holds it.
  const textSums = new Set<Node>();
  const isText = (node: AnyNode): boolean =>
    node.type === "TemplateLiteral" ||
    (node.type === "Literal" && typeof node.value === "string") ||
    textSums.has(node);
  for (const sum of syntax.all("BinaryExpression")) {
    if (sum.operator !== "+" || !(isText(sum.left) || isText(sum.right))) continue;
    textSums.add(sum);
    operands.push(sum.left, sum.right);
  }
  return new Set(operands.flatMap(({ type, start }) => (type === "Literal" ? [start] : [])));
}

/** The parts of a text binding: the paths of the references in `span`, and the value of the text around them. */
function textAround(unit: Unit, span: Span, found: Reference[], valueOf: (typed: string) => string): (string | Path)[] {
  const text: (string | Path)[] = [];
  let from = span.start;
  for (const { start, end, path } of found) {
    text.push(valueOf(unit.code.slice(from, start)), path);
    from = end;
  }
  return [...text, valueOf(unit.code.slice(from, span.end))];
}

function bindInString(unit: Unit, references: References, literal: Literal, isKey: boolean): void {
  const inside = { start: literal.start + 1, end: literal.end - 1 };
  const found = references.inText(unit.code, inside);
  if (found.length === 0) return;

  const quote = unit.code[literal.start];
  const valueOf = (typed: string): string =>
    (parseExpressionAt(`${quote}${typed}${quote}`, 0, { ecmaVersion: "latest" }) as Literal).value as string;
  const read = unit.slot({ text: textAround(unit, inside, found, valueOf) }, unit.text(literal));
  unit.rewrite.replace(literal, isKey ? `[${read}]` : read);
}

function bindInPattern(unit: Unit, references: References, literal: Literal, flags: string): void {
  const pattern = { start: literal.start + 1, end: literal.end - 1 - flags.length };
  const found = references.inPattern(unit.code, pattern);
  if (found.length === 0) return;
  const read = unit.slot({ text: textAround(unit, pattern, found, String) }, unit.text(pattern));
  // The code may have a `RegExp` of its own.
  unit.rewrite.replace(literal, ` new (/(?:)/.constructor)(${read}, "${flags}")`);
}

function bindInTemplate(unit: Unit, references: References, { quasis }: TemplateLiteral): void {
  for (const found of quasis.flatMap((quasi) => references.inText(unit.code, quasi))) {
    unit.rewrite.replace(found, `\${${unit.slot({ text: [found.path] }, found.text)}}`);
  }
  // The parser took the `${` of `${{no.such}}` for text. With no reference to replace it, V8 must do so too.
  for (const quasi of quasis) {
    for (const { index } of unit.text(quasi).matchAll(/\$\{\{/g)) {
      const at = quasi.start + index;
      const found = references.at(unit.code, at + 1);
      if (found && !references.resolve(found) && !isEscaped(unit.code, at)) unit.rewrite.insert(at, "\\");
    }
  }
}
