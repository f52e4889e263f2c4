import type { Path } from "@fnq/engine";
import { type Literal, type Node, parseExpressionAt, type TemplateLiteral } from "acorn";
import type { Candidate, References } from "../references.ts";
import type { Unit } from "./unit.ts";

/** Replaces each reference with a read from the runtime's bindings. No value ever enters the source. */
export function bindReferences(unit: Unit, references: References): void {
  for (const found of unit.syntax.references) {
    const path = references.use(found);
    const problem = path ? undefined : references.whyUnknown(found);
    if (path) unit.rewrite.replace(found, unit.slot({ value: path }, found.text));
    if (problem) unit.report("unknown_reference", found, problem);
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
  }
  for (const template of unit.syntax.all("TemplateLiteral")) bindInTemplate(unit, references, template);
}

function isEscaped(code: string, offset: number): boolean {
  let backslashes = 0;
  while (code[offset - 1 - backslashes] === "\\") backslashes++;
  return backslashes % 2 === 1;
}

/** References are looked for in the text as typed, so a backslash before one keeps it literal. */
function referencesIn(unit: Unit, references: References, node: Node): (Candidate & { path: Path })[] {
  return references.inText(unit.text(node), node.start).filter(({ start }) => !isEscaped(unit.code, start));
}

function bindInString(unit: Unit, references: References, literal: Literal, isKey: boolean): void {
  const found = referencesIn(unit, references, literal);
  if (found.length === 0) return;

  const quote = unit.code[literal.start];
  const valueOf = (start: number, end: number): string =>
    (parseExpressionAt(`${quote}${unit.text({ start, end })}${quote}`, 0, { ecmaVersion: "latest" }) as Literal)
      .value as string;
  const text: (string | Path)[] = [];
  let from = literal.start + 1;
  for (const { start, end, path } of found) {
    text.push(valueOf(from, start), path);
    from = end;
  }
  text.push(valueOf(from, literal.end - 1));

  const read = unit.slot({ text }, unit.text(literal));
  unit.rewrite.replace(literal, isKey ? `[${read}]` : read);
}

function bindInTemplate(unit: Unit, references: References, { quasis }: TemplateLiteral): void {
  for (const found of quasis.flatMap((quasi) => referencesIn(unit, references, quasi))) {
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
