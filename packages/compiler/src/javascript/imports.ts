import { importNotAllowedMessage, isolateModule } from "@fnq/engine";
import type { Profile } from "@fnq/protocol";
import type { AnyNode, Identifier, ImportDeclaration, Literal, Node } from "acorn";
import type { Unit } from "./unit.ts";

export interface Imports {
  /** Whether the code imports or requires anything. */
  any: boolean;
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
  const judge = (at: Node, specifier: string | undefined): void => {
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
    judge(reExport, constantText(reExport.source ?? undefined));
  }

  const expressions = syntax.all("ImportExpression");
  for (const expression of expressions) {
    judge(expression, constantText(expression.source));
    rewrite.replace({ start: expression.start, end: expression.start + "import".length }, `${rewrite.runtime}.import`);
  }

  // The agent profile has no `require`; its rules say so.
  const mayRequire = profile !== "agent" && unit.code.includes("require");
  const requires = new Set<Node>(mayRequire ? unit.globals().filter(({ name }) => name === "require") : []);
  for (const call of requires.size > 0 ? syntax.all("CallExpression") : []) {
    if (requires.has(call.callee)) judge(call, constantText(call.arguments[0]));
  }

  const any = declarations.length + expressions.length + requires.size > 0;
  const givesRequire = requires.size > 0 || (mayRequire && profile === "tool" && !syntax.lexicalNames.has("require"));
  const prologue = declarations.map((declaration) => link(unit, declaration)).join("");
  return { any, prologue: givesRequire ? `const require = ${rewrite.runtime}.require;${prologue}` : prologue };
}
