// Types can be imported and exported like values, and with nothing that says so. As TypeScript does, this drops each
// imported name that the code never uses as a value.
import type { Erasure } from "./erasure.ts";
import { bodyOf, isTypeOnly, type TsNode } from "./tree.ts";

/** The names that the code mentions, apart from where they are imported. */
export interface Mentions {
  values: Set<string | undefined>;
  types: Set<string | undefined>;
}

function eraseImport(erasure: Erasure, node: TsNode, { values, types }: Mentions): void {
  const { specifiers = [] } = node;
  const unused = specifiers.filter(({ importKind, local }) => importKind === "type" || !values.has(local?.name));
  const onlyTypes = unused.every(({ importKind, local }) => importKind === "type" || types.has(local?.name));
  // An import that nothing mentions stays, as in JavaScript, and so still decides the engine.
  if (unused.length > 0 && unused.length === specifiers.length && onlyTypes) return erasure.rewrite.splice(node, ";");
  for (const specifier of unused) if (specifier.type === "ImportSpecifier") erasure.removeItem(specifier);
}

export function eraseImportedAndExportedTypes(erasure: Erasure, tree: TsNode, mentions: Mentions): void {
  const statements = bodyOf(tree);
  const declared = statements.map((statement) => statement.declaration ?? statement);
  const types = new Set(declared.filter(isTypeOnly).map(({ id }) => id?.name));
  for (const { type, importKind, specifiers = [] } of statements) {
    for (const specifier of type === "ImportDeclaration" ? specifiers : []) {
      if (importKind === "type" || specifier.importKind === "type") types.add(specifier.local?.name);
    }
  }
  // A value may share its name with a type.
  for (const { id, declarations = [] } of declared.filter((node) => !isTypeOnly(node))) {
    for (const named of [id, ...declarations.map((declarator) => declarator.id)]) types.delete(named?.name);
  }

  for (const statement of statements.filter((node) => !isTypeOnly(node))) {
    if (statement.type === "ImportDeclaration") eraseImport(erasure, statement, mentions);
    if (statement.type !== "ExportNamedDeclaration") continue;
    for (const specifier of statement.specifiers ?? []) {
      const isType = specifier.exportKind === "type" || (!statement.source && types.has(specifier.local?.name));
      if (isType) erasure.removeItem(specifier);
    }
  }
}
