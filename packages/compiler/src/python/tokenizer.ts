import type { Span } from "../compilation.ts";
import { matchAt } from "../match-at.ts";
import { FENCE } from "../mistakes/markdown-fence.ts";
import type { Named } from "../mistakes/never-called.ts";
import type { Candidate } from "../references/grammar.ts";
import type { References } from "../references/references.ts";

/** A string, bytes or formatted literal, from its prefix to its last quote. */
export interface Literal extends Span {
  /** In lower case. */
  prefix: string;
  /** What lies between the quotes, less the code of any replacement fields. */
  texts: Span[];
  /** The literal just before it, to which Python joins it. */
  joinedTo?: Literal;
}

export interface Tokens {
  /** The references that stand in code, in order. */
  references: Candidate[];
  /** In the order of their starts. One that is never closed is left out, for Python to report. */
  literals: Literal[];
  comments: Span[];
  /** Names, keywords and numbers. */
  words: Named[];
  /** Where each logical line starts, after its indentation. */
  statements: number[];
  /** Where the first Markdown fence outside any string or comment starts. */
  fence?: number;
}

/** `field` is the code between an f-string's braces, and `spec` is the text after that code's colon. */
type Frame =
  | { type: "module" | "field"; depth: number }
  | { type: "text" | "spec"; literal: Literal; quote: string; from: number };

const WORD = /[\p{ID_Continue}]+/uy;
const NUMBER = /\.?\d[\d_]*\.?|\.\.\./y;
const COMMENT = /#[^\r\n]*/y;
const ESCAPED_BREAK = /\\(?:\r\n?|\n)/y;
const OPENING = /(rb|br|[ft]r|r[ft]|[rbuft]|)('''|"""|'|")/iy;
const NAMED_ESCAPE = /\\N\{[\w -]*\}/y;
/** The keywords that do not end an operand. */
const KEYWORDS = new Set(
  `and as assert async await break class continue def del elif else except finally for from global if import in is
  lambda nonlocal not or pass raise return try while with yield`.split(/\s+/),
);
/** After `>`, these cannot be Python, so the `>` closed a reference. */
const NOT_AN_OPERAND = /[ \t]*(?:[;,)\]}:*/%&|^@#\r\n]|\.(?![\d.])|[=!]=|(?:and|or|if|else|for|in|is|not)\b|$)/y;
/** After `>`, these can be read both ways. */
const MAYBE_AN_OPERAND = /[ \t]*[-+[<]/y;

export const isFormatted = ({ prefix }: Literal): boolean => /[ft]/.test(prefix);

/** Tells code from strings and comments, and knows where an expression may start. It judges no syntax. */
class Tokenizer {
  readonly #code: string;
  readonly #grammar: References;
  readonly #tokens: Tokens = { references: [], literals: [], comments: [], words: [], statements: [] };
  /** Kept by hand, so that no nesting can overflow the stack. */
  readonly #frames: Frame[] = [{ type: "module", depth: 0 }];
  #at = 0;
  /** What the last token was. `match` and `case` are keywords or names, by what follows them. */
  #last: "statement" | "operator" | "soft keyword" | "operand" | "literal" = "statement";
  #lastLiteral: Literal | undefined;

  constructor(code: string, grammar: References) {
    this.#code = code;
    this.#grammar = grammar;
  }

  read(): Tokens {
    for (let frame = this.#frames.at(-1); frame && this.#at < this.#code.length; frame = this.#frames.at(-1)) {
      if ("literal" in frame) this.#stepInText(frame);
      else this.#stepInCode(frame);
    }
    return { ...this.#tokens, literals: this.#tokens.literals.filter(({ end }) => end !== -1) };
  }

  #take(pattern: RegExp): RegExpExecArray | null {
    const match = matchAt(pattern, this.#code, this.#at);
    if (match) this.#at = pattern.lastIndex;
    return match;
  }

  #stepInCode(frame: Extract<Frame, { depth: number }>): void {
    const start = this.#at;
    const char = this.#code.charAt(start);
    if (" \t\f\r\n".includes(char)) {
      if ("\r\n".includes(char) && frame.type === "module" && frame.depth === 0) this.#last = "statement";
      this.#at++;
      return;
    }
    if (this.#take(COMMENT)) return void this.#tokens.comments.push({ start, end: this.#at });
    if (this.#take(ESCAPED_BREAK)) return;
    if (this.#last === "statement") this.#tokens.statements.push(start);
    if (this.#code.startsWith(FENCE, start)) this.#tokens.fence ??= start;
    if ((char === "<" || char === "{") && this.#takeReference()) return;

    const [, prefix, quote] = this.#take(OPENING) ?? [];
    if (prefix !== undefined && quote) {
      const joinedTo = this.#last === "literal" ? this.#lastLiteral : undefined;
      const literal = { start, end: -1, prefix: prefix.toLowerCase(), texts: [], joinedTo };
      this.#tokens.literals.push(literal);
      this.#frames.push({ type: "text", literal, quote, from: this.#at });
      return;
    }
    const word = (this.#take(NUMBER) ?? this.#take(WORD))?.[0];
    if (word === undefined) return this.#punctuation(frame, char);
    this.#tokens.words.push({ name: word, start, end: this.#at });
    const isSoft = this.#last === "statement" && (word === "match" || word === "case");
    this.#last = isSoft ? "soft keyword" : KEYWORDS.has(word) ? "operator" : "operand";
  }

  #punctuation(frame: Extract<Frame, { depth: number }>, char: string): void {
    // The second half of a shift starts no expression.
    this.#at += this.#code.startsWith("<<", this.#at) && !this.#comparesWithReference() ? 2 : 1;
    this.#last = ")]}".includes(char) ? "operand" : "operator";
    if (frame.type === "field" && frame.depth === 0 && (char === "}" || char === ":")) {
      this.#frames.pop();
      const outer = this.#frames.at(-1) as Extract<Frame, { quote: string }>;
      if (char === ":") this.#frames.push({ ...outer, type: "spec", from: this.#at });
      else outer.from = this.#at;
    } else if ("([{".includes(char)) frame.depth++;
    else if (")]}".includes(char)) frame.depth = Math.max(frame.depth - 1, 0);
  }

  /** `i<<a.n>` is a comparison with a reference, but `x<<n>>n` is two shifts. */
  #comparesWithReference(): boolean {
    const found = this.#grammar.at(this.#code, this.#at + 1);
    return found !== undefined && this.#endsAsReference(found);
  }

  #endsAsReference(found: Candidate): boolean {
    const follows = (pattern: RegExp): boolean => matchAt(pattern, this.#code, found.end) !== null;
    return follows(NOT_AN_OPERAND) || (this.#grammar.resolve(found) !== undefined && follows(MAYBE_AN_OPERAND));
  }

  #takeReference(): boolean {
    if (this.#last === "operand" || this.#last === "literal") return false;
    const found = this.#grammar.at(this.#code, this.#at);
    if (!found || (this.#last === "soft keyword" && !this.#endsAsReference(found))) return false;
    this.#tokens.references.push(found);
    this.#at = found.end;
    this.#last = "operand";
    return true;
  }

  #stepInText(frame: Extract<Frame, { quote: string }>): void {
    const { literal, quote } = frame;
    const start = this.#at;
    const char = this.#code.charAt(start);
    const endText = (): void => void literal.texts.push({ start: frame.from, end: start });

    if (char === "\\") return this.#skipEscape(literal);
    if (this.#code.startsWith(quote, start) || (quote.length === 1 && "\r\n".includes(char))) {
      // Python refuses a literal that ends at a line break, or inside a field.
      const isClosed = frame.type === "text" && char === quote[0];
      if (isClosed) {
        endText();
        this.#lastLiteral = literal;
        literal.end = this.#at += quote.length;
      }
      this.#frames.pop();
      this.#last = isClosed ? "literal" : "operand";
      return;
    }
    this.#at++;
    if (!isFormatted(literal)) return;
    if (char === "}" && frame.type === "spec") {
      endText();
      this.#frames.pop();
      (this.#frames.at(-1) as typeof frame).from = this.#at;
    } else if (char === "{" && frame.type === "text" && this.#code[this.#at] === "{") {
      this.#at++;
    } else if (char === "{") {
      const variable = frame.type === "spec" ? this.#grammar.at(this.#code, start) : undefined;
      if (variable) return void (this.#at = variable.end);
      endText();
      this.#frames.push({ type: "field", depth: 0 });
      this.#last = "operator";
    }
  }

  #skipEscape(literal: Literal): void {
    if (this.#take(ESCAPED_BREAK) || (!literal.prefix.includes("r") && this.#take(NAMED_ESCAPE))) return;
    // A backslash does not hide a brace.
    this.#at += "{}".includes(this.#code.charAt(this.#at + 1)) ? 1 : 2;
  }
}

export function tokenize(code: string, grammar: References): Tokens {
  return new Tokenizer(code, grammar).read();
}
