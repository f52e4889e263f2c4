import type { Span } from "../compilation.ts";

/** A node of the TypeScript plugin's tree, which has no declarations of its own. These are the fields in use here. */
export interface TsNode extends Span {
  type: string;
  name?: string;
  kind?: string;
  importKind?: string;
  exportKind?: string;
  computed?: boolean;
  optional?: boolean;
  definite?: boolean;
  declare?: boolean;
  abstract?: boolean;
  isExport?: boolean;
  id?: TsNode | null;
  key?: TsNode;
  value?: TsNode;
  left?: TsNode;
  local?: TsNode;
  source?: TsNode | null;
  callee?: TsNode;
  property?: TsNode;
  expression?: TsNode;
  parameter?: TsNode;
  initializer?: TsNode;
  declaration?: TsNode | null;
  typeAnnotation?: TsNode;
  moduleReference?: TsNode;
  body?: TsNode | TsNode[];
  params?: TsNode[];
  members?: TsNode[];
  declarations?: TsNode[];
  specifiers?: TsNode[];
  implements?: TsNode[];
}

const isNode = (value: unknown): value is TsNode => typeof (value as Partial<TsNode> | null)?.type === "string";

/** Visits a tree, parents first and siblings in order, without recursion. `visit` says whether to go into a node. */
export function walk(root: TsNode, visit: (node: TsNode, parent: TsNode) => boolean): void {
  const pending = [{ node: root, parent: root }];
  for (let next = pending.pop(); next; next = pending.pop()) {
    if (!visit(next.node, next.parent)) continue;
    const children: unknown[] = Object.values(next.node).flat();
    for (const child of children.reverse())
      if (child && isNode(child)) pending.push({ node: child, parent: next.node });
  }
}

/** The statements or members of a block, a class, a function or a namespace. */
export function bodyOf({ body }: TsNode): TsNode[] {
  return Array.isArray(body) ? body : body ? bodyOf(body) : [];
}

/** Whether a node is the name of a variable, and not of a property. */
export function isVariable(node: TsNode, parent: TsNode): boolean {
  const isMemberName = parent.property === node || parent.key === node;
  return node.type === "Identifier" && (!isMemberName || parent.computed === true);
}

const TYPE_ONLY = new Set([
  "TSTypeAliasDeclaration",
  "TSInterfaceDeclaration",
  "TSDeclareFunction",
  "TSNamespaceExportDeclaration",
  "TSIndexSignature",
]);

/** Whether a statement or a class's member leaves nothing behind. */
export function isTypeOnly(node: TsNode): boolean {
  const { type, declare, abstract, importKind, exportKind, declaration, value } = node;
  if (TYPE_ONLY.has(type) || declare) return true;
  if (type === "MethodDefinition" || type === "PropertyDefinition")
    return abstract || value?.type === "TSDeclareMethod";
  if (type === "TSModuleDeclaration") return bodyOf(node).every(isTypeOnly);
  if (declaration) return isTypeOnly(declaration);
  return !type.endsWith("Specifier") && (importKind === "type" || exportKind === "type");
}
