import type { Node } from "acorn";
import { exportName } from "./imports.ts";
import type { Unit } from "./unit.ts";

export interface DefaultExport {
  /** The variable that holds it. */
  name: string;
  /** Its declaration, when it stands in the export itself. */
  node?: Node;
}

const EXPORT_DEFAULT = /export(?:\s|\/\/.*|\/\*[^]*?\*\/)+default/y;

/** Turns a module's exports into plain declarations, so that the module can run as a function. */
export function unwrapExports(unit: Unit): DefaultExport | undefined {
  const { rewrite } = unit;
  let found: DefaultExport | undefined;
  for (const node of unit.syntax.tree.body) {
    if (node.type === "ExportAllDeclaration") rewrite.replace(node, ";");

    if (node.type === "ExportNamedDeclaration") {
      rewrite.replace({ start: node.start, end: node.declaration?.start ?? node.end }, ";");
      const specifier = node.source
        ? undefined
        : node.specifiers.find(({ exported }) => exportName(exported) === "default");
      if (specifier) found = { name: exportName(specifier.local) };
    }

    if (node.type === "ExportDefaultDeclaration") {
      const { declaration } = node;
      EXPORT_DEFAULT.lastIndex = node.start;
      EXPORT_DEFAULT.test(unit.code);
      const keywords = { start: node.start, end: EXPORT_DEFAULT.lastIndex };
      const declares = declaration.type === "FunctionDeclaration" || declaration.type === "ClassDeclaration";
      const ownName = declares ? declaration.id?.name : undefined;
      found = { name: ownName ?? `${rewrite.runtime}_default`, node: declaration };
      rewrite.replace(keywords, ownName ? ";" : `const ${found.name} =`);
      rewrite.insert(node.end, ";");
    }
  }
  return found;
}
