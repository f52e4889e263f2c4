import { type ImportKind, importNotAllowedMessage, isolateModule } from "@fnq/engine";
import type { Profile } from "@fnq/protocol";
import type { AnyNode, Identifier, ImportDeclaration, Literal, Node } from "acorn";
import type { ImportSite } from "./isolate-imports.ts";
import type { Unit } from "./unit.ts";

export interface Imports {
  sites: ImportSite[];
  /** The statements that bind what it imports, on one line. */
  prologue: string;
}

export const exportName = (node: Identifier | Literal): string =>
  node.type === "Identifier" ? node.name : String(node.value);

export function constantText(node: AnyNode | undefined): string | undefined {
  if (node?.type === "Literal" && typeof node.value === "string") return node.value;
  if (node?.type === "TemplateLiteral" && node.expressions.length === 0)
    return node.quasis[0]?.value.cooked ?? undefined;
  return undefined;
}

/** As a string literal that stays on one line. */
const quoted = (value: unknown): string =>
  JSON.stringify(value).replaceAll("\u2028", "\\u2028").replaceAll("\u2029", "\\u2029");

function link(unit: Unit, { source, specifiers, start }: ImportDeclaration): string {
  const named = specifiers.flatMap((specifier) => {
    if (specifier.type === "ImportNamespaceSpecifier") return [];
    const name = specifier.type === "ImportSpecifier" ? exportName(specifier.imported) : "default";
    return [{ name, local: specifier.local.name }];
  });
  const namespace =
    specifiers.find(({ type }) => type === "ImportNamespaceSpecifier")?.local.name ??
    `${unit.rewrite.runtime}_${start}`;
  const module = `await ${unit.rewrite.runtime}.link(${quoted(source.value)}, ${quoted(named.map(({ name }) => name))}, ${start})`;
  return `const ${namespace} = ${module}, {${named.map(({ name, local }) => `${quoted(name)}: ${local}`).join(", ")}} = ${namespace};`;
}

/** Routes every way of importing through the runtime, and reports the modules that the profile forbids. */
export function bindImports(unit: Unit, profile: Profile): Imports {
  const { syntax, rewrite } = unit;
  const sites: ImportSite[] = [];
  const judge = (at: Node, specifier: string | undefined, kind: ImportKind = "import"): void => {
    sites.push({ kind, specifier, offset: at.start });
    if (profile === "workflow" || specifier === undefined || isolateModule(profile, specifier)) return;
    unit.report("import_not_allowed", at, importNotAllowedMessage(profile, specifier));
  };

  const topLevel = new Set<Node>(syntax.tree.body);
  const declarations = syntax.all("ImportDeclaration");
  for (const declaration of declarations) {
    if (!topLevel.has(declaration)) {
      unit.report(
        "syntax_error",
        declaration,
        "An import declaration must be at the top level. Use await import() here.",
      );
    }
    judge(declaration, constantText(declaration.source));
    rewrite.replace(declaration, ";");
  }
  for (const reExport of syntax.all("ExportAllDeclaration", "ExportNamedDeclaration")) {
    if (reExport.source) judge(reExport, constantText(reExport.source));
  }

  for (const expression of syntax.all("ImportExpression")) {
    judge(expression, constantText(expression.source));
    rewrite.replace({ start: expression.start, end: expression.start + "import".length }, `${rewrite.runtime}.import`);
  }

  // The agent profile has no `require`; its rules say so.
  const mayRequire = profile !== "agent" && unit.code.includes("require");
  const requires = new Set<Node>(mayRequire ? unit.globals().filter(({ name }) => name === "require") : []);
  const notCalled = new Set(requires);
  for (const call of requires.size > 0 ? syntax.all("CallExpression") : []) {
    if (notCalled.delete(call.callee)) judge(call, constantText(call.arguments[0]), "require");
  }
  for (const use of notCalled) judge(use, undefined, "require");

  const givesRequire = requires.size > 0 || (mayRequire && profile === "tool" && !syntax.lexicalNames.has("require"));
  const prologue = declarations.map((declaration) => link(unit, declaration)).join("");
  return { sites, prologue: givesRequire ? `const require = ${rewrite.runtime}.require;${prologue}` : prologue };
}
