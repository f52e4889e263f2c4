import type { Profile } from "@fnq/protocol";
import { type AnyNode, type Node, Parser, type Program } from "acorn";
import type { References } from "../references/references.ts";
import { type AcornClass, SCOPE_FUNCTION } from "./acorn.ts";
import { withReferences } from "./reference-plugin.ts";

export const isInside = (inner: Node, outer: Node): boolean => outer.start <= inner.start && inner.end <= outer.end;

type NodeOf<Type extends AnyNode["type"]> = Extract<AnyNode, { type: Type }>;

/** The syntax tree of JavaScript with references, indexed by the type of node. */
export class Syntax extends withReferences(Parser as unknown as AcornClass) {
  readonly tree: Program;
  /** What a function body declares with `let`, `const`, `class` or `import` at its top level. */
  readonly lexicalNames: Set<string>;
  readonly #nodes = new Map<string, Node[]>();
  readonly #functionDepths = new Map<Node, number>();

  /** Throws acorn's SyntaxError. */
  constructor(code: string, profile: Profile, grammar: References) {
    super(code, profile, grammar, { ranges: true });
    this.tree = this.parse();
    this.lexicalNames = new Set(this.scopeStack.at(-1)?.lexical);
  }

  /** Every node of the given types. They are indexed while parsing, so no walk can overflow the stack. */
  all<Type extends AnyNode["type"]>(...types: Type[]): NodeOf<Type>[] {
    // An expression that turns out to be a pattern changes its type afterwards.
    return types.flatMap((type) => this.#nodes.get(type)?.filter((node) => node.type === type) ?? []) as NodeOf<Type>[];
  }

  /** How many functions enclose a `return` or `yield`. A body counts as one. */
  functionDepth(node: Node): number | undefined {
    return this.#functionDepths.get(node);
  }

  override finishNode(node: Node, type: string): Node {
    this.#index(node, type);
    if (type === "ReturnStatement" || type === "YieldExpression") {
      this.#functionDepths.set(node, this.scopeStack.filter(({ flags }) => flags & SCOPE_FUNCTION).length);
    }
    return super.finishNode(node, type);
  }

  override toAssignable(node: Node | null, ...args: unknown[]): Node | null {
    const before = node?.type;
    const pattern = super.toAssignable(node, ...args);
    if (pattern && pattern.type !== before) this.#index(pattern, pattern.type);
    return pattern;
  }

  #index(node: Node, type: string): void {
    const nodes = this.#nodes.get(type);
    if (nodes) nodes.push(node);
    else this.#nodes.set(type, [node]);
  }
}
