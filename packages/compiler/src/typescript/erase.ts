// Makes JavaScript of TypeScript by editing its text. References stay as they were typed.
import { matchAt } from "../match-at.ts";
import { eraseClass, eraseMember } from "./classes.ts";
import { translateEnum } from "./enums.ts";
import { Erasure } from "./erasure.ts";
import { eraseImportedAndExportedTypes, type Mentions } from "./modules.ts";
import type { ParsedTypeScript } from "./parser.ts";
import { isTypeOnly, isVariable, type TsNode, walk } from "./tree.ts";

const NAME = /(?:[\p{ID_Continue}$]|\\u\{?\w+\}?)+/uy;
const UNSUPPORTED: Record<string, string> = {
  TSModuleDeclaration: "A namespace may hold only types here. Use an object for values.",
  TSExportAssignment: '"export =" is not supported. Use return, or export default in the agent profile.',
  Decorator: "Decorators are not supported. Call the decorator as a function.",
};

class Eraser extends Erasure {
  readonly mentions: Mentions = { values: new Set(), types: new Set() };
  /** Each enum so far, as the offset of its block and its name. */
  readonly #enums = new Set<string>();
  readonly #exportedFrom = new Map<TsNode, TsNode>();

  /** Returns whether the node holds any code. */
  visit(node: TsNode, parent: TsNode): boolean {
    const unsupported = UNSUPPORTED[node.type];
    if (isTypeOnly(node)) this.rewrite.splice(node, ";");
    else if (unsupported) this.refuse(node, unsupported);
    else if (this.#eraseWithin(node, parent)) return true;
    else if (node.type === "ImportDeclaration") return false;
    walk(node, ({ name }) => Boolean(this.mentions.types.add(name)));
    return false;
  }

  #eraseWithin(node: TsNode, parent: TsNode): boolean {
    const { start, end } = node;
    if (node.params?.[0]?.name === "this") this.removeItem(node.params[0]);
    switch (node.type) {
      case "Identifier":
        if (isVariable(node, parent)) this.mentions.values.add(node.name);
        if (node.optional) this.removeMarker(start + (matchAt(NAME, this.code, start)?.[0].length ?? 0));
        return true;
      case "VariableDeclarator":
        if (node.definite) this.removeMarker(start + (matchAt(NAME, this.code, start)?.[0].length ?? 0));
        return true;
      case "TSTypeAnnotation":
      case "TSTypeParameterInstantiation":
        this.remove(node);
        return false;
      case "TSTypeParameterDeclaration":
        // A line break after `return <T>` or `async <T>` must go with it.
        this.remove({ start, end: this.nextToken(end) });
        return false;
      case "TSNonNullExpression":
        this.remove({ start: end - 1, end });
        return true;
      case "TSAsExpression":
      case "TSSatisfiesExpression":
        this.#eraseCast(node);
        return true;
      case "TSTypeAssertion":
        // Without parentheses, `() => <T>{}` would become an empty function.
        this.rewrite.splice({ start, end: this.nextToken((node.typeAnnotation as TsNode).end) + 1 }, "(");
        this.rewrite.insert(end, ")");
        return true;
      case "ClassDeclaration":
      case "ClassExpression":
        eraseClass(this, node);
        return true;
      case "MethodDefinition":
      case "PropertyDefinition":
        eraseMember(this, node);
        return true;
      case "ExportNamedDeclaration":
        this.#exportedFrom.set(node, parent);
        return true;
      case "TSEnumDeclaration": {
        const block = this.#exportedFrom.get(parent) ?? parent;
        const key = `${block.type} ${block.start} ${node.id?.name}`;
        translateEnum(this, node, !this.#enums.has(key));
        this.#enums.add(key);
        return true;
      }
      case "TSImportEqualsDeclaration":
        this.rewrite.splice({ start, end: (node.id as TsNode).start }, "const ");
        return true;
      case "TSEnumMember":
      case "TSParameterProperty":
      case "TSInstantiationExpression":
      case "TSExternalModuleReference":
        return true;
      default:
        // What is left of TypeScript's own nodes are types, which go with the text around them.
        return !node.type.startsWith("TS") && node.type !== "ImportDeclaration";
    }
  }

  #eraseCast({ start, end, expression }: TsNode): void {
    const operand = expression as TsNode;
    // `a + b as T * c` multiplies the sum.
    const needsParentheses = operand.type === "BinaryExpression";
    if (needsParentheses) this.rewrite.insert(start, "(");
    this.rewrite.splice({ start: this.afterBrackets(operand.end), end }, needsParentheses ? ")" : " ");
  }
}

export function eraseTypes(code: string, { tree, impliedSemicolons }: ParsedTypeScript): Erasure {
  const eraser = new Eraser(code);
  walk(tree, (node, parent) => eraser.visit(node, parent));
  eraseImportedAndExportedTypes(eraser, tree, eraser.mentions);
  // A type can be all that ends a statement, as in `a as T` before a line that starts with a bracket.
  for (const offset of impliedSemicolons) eraser.rewrite.insert(offset, ";");
  return eraser;
}
