// An acorn plugin that lets a reference stand wherever an expression may start.
import type { Profile } from "@fnq/protocol";
import { type Node, type Options, type Program, TokenType, tokTypes } from "acorn";
import { matchAt } from "../match-at.ts";
import type { Candidate } from "../references/grammar.ts";
import type { References } from "../references/references.ts";
import { type AcornClass, SCOPE_ASYNC, SCOPE_FUNCTION } from "./acorn.ts";

const REFERENCE = new (TokenType as new (label: string, options: object) => TokenType)("reference", {
  startsExpr: true,
});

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

export function withReferences(Base: AcornClass) {
  return class extends Base {
    /** The references that stand in code, in order. */
    readonly references: Candidate[] = [];
    /** The offsets at which a statement ends without a semicolon. */
    readonly impliedSemicolons: Set<number>;
    readonly #isBody: boolean;
    readonly #grammar: References;

    constructor(code: string, profile: Profile, grammar: References, options?: Partial<Options>) {
      const isBody = profile !== "agent";
      const impliedSemicolons = new Set<number>();
      super(
        {
          ecmaVersion: "latest",
          sourceType: isBody ? "script" : "module",
          allowImportExportEverywhere: isBody,
          onInsertedSemicolon: (offset) => void impliedSemicolons.add(offset),
          ...options,
        },
        withoutCurrencySigns(code, grammar),
      );
      this.impliedSemicolons = impliedSemicolons;
      this.#isBody = isBody;
      this.#grammar = grammar;
    }

    /** Throws a SyntaxError. A body is parsed alone, so it cannot close the function that it is put in. */
    override parse(): Program {
      if (this.#isBody) this.enterScope(SCOPE_FUNCTION | SCOPE_ASYNC);
      return super.parse();
    }

    override parseExprAtom(...args: unknown[]): Node {
      this.reread(() => true);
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
        this.reread(
          (found) => !STATEMENT.test(found.inner) && (this.isKnown(found) || this.follows(found, MEMBER_ACCESS)),
        );
      }
      return super.parseStatement(...args);
    }

    override parseFunctionBody(node: Node, isArrow: boolean, ...args: unknown[]): Node | void {
      if (isArrow && this.type === tokTypes.braceL) this.reread((found) => !STATEMENT.test(found.inner));
      return super.parseFunctionBody(node, isArrow, ...args);
    }

    /** `yield` looks at the next token to see whether it has an operand. */
    override next(ignoreEscapes?: boolean): void {
      const isYield = this.type === tokTypes.name && this.value === "yield" && this.inGenerator && !ignoreEscapes;
      super.next(ignoreEscapes);
      if (isYield && this.type === tokTypes.relational) this.reread((found) => this.startsOperand(found));
    }

    override readToken_lt_gt(code: number): void {
      // `i<<a.n>` is a comparison with a reference, but `x<<n>>n` is two shifts.
      const afterFirst = this.input[this.pos] === "<" ? this.#grammar.at(this.input, this.pos + 1) : undefined;
      if (afterFirst?.syntax === "angles" && this.#endsAsReference(afterFirst))
        return this.finishOp(tokTypes.relational, 1);

      // In code without semicolons, a statement may start with a reference.
      const here = this.#grammar.at(this.input, this.pos);
      const startsLine = here && /[\r\n]/.test(this.input.slice(this.lastTokEnd, this.pos));
      if (startsLine && this.follows(here, MEMBER_ACCESS)) return this.#finishReference(here);
      super.readToken_lt_gt(code);
    }

    /** A pattern that is still to be filled in is judged when it has been. */
    override validateRegExpPattern(state: { source: string }): void {
      if (!this.#grammar.fillsPatterns || !state.source.includes("{{")) super.validateRegExpPattern(state);
    }

    /** Whether a candidate is a reference, where an expression starts. In JavaScript it can be nothing else. */
    startsOperand(_found: Candidate): boolean {
      return true;
    }

    /** Undoes what the tokenizer noted about a `{` that was the start of a reference. */
    closeBrace(): void {
      this.context.pop();
    }

    #endsAsReference(found: Candidate): boolean {
      return this.follows(found, NOT_AN_OPERAND) || (this.isKnown(found) && this.follows(found, MAYBE_AN_OPERAND));
    }

    isKnown(found: Candidate): boolean {
      return this.#grammar.resolve(found) !== undefined;
    }

    follows({ end }: Candidate, pattern: RegExp): boolean {
      return matchAt(pattern, this.input, end) !== null;
    }

    /** Reads the current `<` or `{` again as a reference, if one starts there and `accepts` agrees. */
    reread(accepts: (found: Candidate) => boolean): void {
      if (this.type !== tokTypes.relational && this.type !== tokTypes.braceL) return;
      const found = this.#grammar.at(this.input, this.start);
      if (!found || !accepts(found)) return;
      if (this.type === tokTypes.braceL) this.closeBrace();
      this.#finishReference(found);
    }

    #finishReference(found: Candidate): void {
      this.pos = found.end;
      this.finishToken(REFERENCE, found);
    }
  };
}
