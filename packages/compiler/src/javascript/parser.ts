import { type AnyNode, type Node, type Options, Parser, type Program, TokenType, tokTypes } from "acorn";
import type { Candidate, References } from "../references.ts";

/** The parts of acorn's parser that its plugins use, which its type declarations leave out. */
interface ParserInternals {
  input: string;
  pos: number;
  start: number;
  lastTokEnd: number;
  type: TokenType;
  value: unknown;
  context: unknown[];
  readonly inGenerator: boolean;
  scopeStack: { flags: number; lexical: Iterable<string> }[];
  parse(): Program;
  enterScope(flags: number): void;
  next(ignoreEscapes?: boolean): void;
  finishToken(type: TokenType, value?: unknown): void;
  finishOp(type: TokenType, size: number): void;
  readToken_lt_gt(code: number): void;
  startNode(): Node;
  finishNode(node: Node, type: string): Node;
  toAssignable(node: Node | null, ...args: unknown[]): Node | null;
  parseStatement(...args: unknown[]): Node;
  parseExprAtom(...args: unknown[]): Node;
  parseFunctionBody(node: Node, isArrow: boolean, ...args: unknown[]): void;
}

const Acorn = Parser as unknown as new (options: Options, input: string) => ParserInternals;
const REFERENCE = new (TokenType as new (label: string, options: object) => TokenType)("reference", {
  startsExpr: true,
});
const SCOPE_FUNCTION = 2;
const SCOPE_ASYNC = 4;

/** After `>`, these cannot be JavaScript, so the `>` closed a reference. */
const NOT_AN_OPERAND = /\s*(?:[;,)\]}:?*%&|^]|\.(?!\d)|[=!]=|(?:in|instanceof)\b(?!\$)|$)/y;
/** After `>`, these can be read both ways. */
const MAYBE_AN_OPERAND = /[ \t]*[-+/[<\r\n]/y;
const MEMBER_ACCESS = /\s*\??\.(?!\d)/y;
/** The names that are also a statement with an effect, as in `{{ return x }}` and `{{ i-- }}`. */
const STATEMENT = /^(?:return|break|continue|debugger|yield)(?: |$)|^(?:throw|await|delete|void|new|var|let) |--/;

/**
 * In a template, `${{order.total}}` is a dollar sign and a reference. The parser is shown another character
 * in place of that sign, or it would read the substitution of an object.
 */
function withoutCurrencySigns(code: string, grammar: References): string {
  return code.replace(/\$(?=\{\{)/g, (sign, offset: number) => {
    const found = grammar.at(code, offset + 1);
    return found && (grammar.resolve(found) || /[-.[ ]/.test(found.inner)) ? "_" : sign;
  });
}

export const isInside = (inner: Node, outer: Node): boolean => outer.start <= inner.start && inner.end <= outer.end;

type NodeOf<Type extends AnyNode["type"]> = Extract<AnyNode, { type: Type }>;

/** Parses JavaScript in which a reference may stand wherever an expression may start. */
export class Syntax extends Acorn {
  /** The references that stand in code, in order. */
  readonly references: Candidate[] = [];
  readonly tree: Program;
  /** What a function body declares with `let`, `const`, `class` or `import` at its top level. */
  readonly lexicalNames: Set<string>;
  /** The offsets at which a statement ends without a semicolon. */
  readonly impliedSemicolons: Set<number>;
  readonly #grammar: References;
  readonly #nodes = new Map<string, Node[]>();
  readonly #functionDepths = new Map<Node, number>();

  /** Throws acorn's SyntaxError. A body is parsed alone, so it cannot close the function that it is put in. */
  constructor(code: string, form: "body" | "module", grammar: References) {
    const impliedSemicolons = new Set<number>();
    const options: Options = {
      ecmaVersion: "latest",
      sourceType: form === "module" ? "module" : "script",
      ranges: true,
      allowImportExportEverywhere: form === "body",
      onInsertedSemicolon: (offset) => void impliedSemicolons.add(offset),
    };
    super(options, withoutCurrencySigns(code, grammar));
    this.impliedSemicolons = impliedSemicolons;
    this.#grammar = grammar;
    if (form === "body") this.enterScope(SCOPE_FUNCTION | SCOPE_ASYNC);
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

  override parseExprAtom(...args: unknown[]): Node {
    this.#reread(() => true);
    if (this.type !== REFERENCE) return super.parseExprAtom(...args);
    this.references.push(this.value as Candidate);
    // To the rest of the parser it is a literal: an operand that cannot be assigned to.
    const node = Object.assign(this.startNode(), { value: null });
    this.next();
    return this.finishNode(node, "Literal");
  }

  /** At the start of a statement, `{{ x }}` is also two nested blocks. */
  override parseStatement(...args: unknown[]): Node {
    if (this.type === tokTypes.braceL) {
      this.#reread(
        (found) => !STATEMENT.test(found.inner) && (this.#isKnown(found) || this.#follows(found, MEMBER_ACCESS)),
      );
    }
    return super.parseStatement(...args);
  }

  override parseFunctionBody(node: Node, isArrow: boolean, ...args: unknown[]): void {
    if (isArrow && this.type === tokTypes.braceL) this.#reread((found) => !STATEMENT.test(found.inner));
    super.parseFunctionBody(node, isArrow, ...args);
  }

  /** `yield` looks at the next token to see whether it has an operand. */
  override next(ignoreEscapes?: boolean): void {
    const isYield = this.type === tokTypes.name && this.value === "yield" && this.inGenerator && !ignoreEscapes;
    super.next(ignoreEscapes);
    if (isYield && this.type === tokTypes.relational) this.#reread(() => true);
  }

  override readToken_lt_gt(code: number): void {
    // `i<<a.n>` is a comparison with a reference, but `x<<n>>n` is two shifts.
    const afterFirst = this.input[this.pos] === "<" ? this.#grammar.at(this.input, this.pos + 1) : undefined;
    if (afterFirst?.syntax === "angles" && this.#endsAsReference(afterFirst))
      return this.finishOp(tokTypes.relational, 1);

    // In code without semicolons, a statement may start with a reference.
    const here = this.#grammar.at(this.input, this.pos);
    const startsLine = here && /[\r\n]/.test(this.input.slice(this.lastTokEnd, this.pos));
    if (startsLine && this.#follows(here, MEMBER_ACCESS)) return this.#finishReference(here);
    super.readToken_lt_gt(code);
  }

  #index(node: Node, type: string): void {
    const nodes = this.#nodes.get(type);
    if (nodes) nodes.push(node);
    else this.#nodes.set(type, [node]);
  }

  #endsAsReference(found: Candidate): boolean {
    return this.#follows(found, NOT_AN_OPERAND) || (this.#isKnown(found) && this.#follows(found, MAYBE_AN_OPERAND));
  }

  #isKnown(found: Candidate): boolean {
    return this.#grammar.resolve(found) !== undefined;
  }

  #follows({ end }: Candidate, pattern: RegExp): boolean {
    pattern.lastIndex = end;
    return pattern.test(this.input);
  }

  /** Reads the current `<` or `{` again as a reference, if one starts there and `accepts` agrees. */
  #reread(accepts: (found: Candidate) => boolean): void {
    if (this.type !== tokTypes.relational && this.type !== tokTypes.braceL) return;
    const found = this.#grammar.at(this.input, this.start);
    if (!found || !accepts(found)) return;
    if (this.type === tokTypes.braceL) this.context.pop();
    this.#finishReference(found);
  }

  #finishReference(found: Candidate): void {
    this.pos = found.end;
    this.finishToken(REFERENCE, found);
  }
}
