import type { Binding, Path } from "@fnq/engine";
import type { Problem, Translation } from "../compilation.ts";
import type { Candidate, References } from "../references.ts";
import { Rewrite } from "../rewrite.ts";
import { isFormatted, type Literal, tokenize } from "./tokenizer.ts";

type Known = Candidate & { path: Path };

const WORD_CHARACTER = /[\w\u0080-\uffff]/;
const BRACES = /[{}]/g;
/** Escapes come first, so that the braces of `\N{DASH}` are passed over. */
const BRACES_AND_ESCAPES = /\\\\|\\N\{[\w -]*\}|[{}]/g;

/** Replaces each reference with a read from the runtime's bindings. No value ever enters the source. */
class Binder {
  readonly rewrite: Rewrite;
  readonly problems: Problem[] = [];
  readonly #code: string;
  readonly #references: References;

  constructor(code: string, references: References) {
    this.#code = code;
    this.#references = references;
    this.rewrite = new Rewrite(code);
  }

  inCode(found: Candidate): void {
    const path = this.#references.use(found);
    const message = path ? undefined : this.#references.whyUnknown(found);
    if (message) this.problems.push({ code: "unknown_reference", message, offset: found.start });
    if (!path) return;
    const read = this.#read({ value: path }, found);
    this.rewrite.replace(found, this.#gap(found.start - 1) + read + this.#gap(found.end));
  }

  /** Turns each reference into a replacement field. Returns them. */
  inLiteral(literal: Literal): Known[] {
    const isRaw = literal.prefix.includes("r");
    const found = literal.texts
      .flatMap(({ start, end }) => this.#references.inText(this.#code.slice(start, end), start))
      .filter(({ start }) => isRaw || !this.#isEscaped(start));
    for (const known of found) this.rewrite.replace(known, `{${this.#read({ text: [known.path] }, known)}}`);
    return found;
  }

  /** An f-string can still be joined to its neighbours, and leaves every escape for Python to read. */
  makeFormatted({ start, end, prefix }: Literal, found: Known[]): void {
    const isRaw = prefix === "r";
    this.rewrite.replace({ start, end: start + prefix.length }, this.#gap(start - 1) + (isRaw ? "rf" : "f"));
    let from = start;
    for (const next of [...found, { start: end, end }]) {
      for (const { 0: text, index } of this.#code
        .slice(from, next.start)
        .matchAll(isRaw ? BRACES : BRACES_AND_ESCAPES)) {
        if (text.length === 1) this.rewrite.insert(from + index, text);
      }
      from = next.end;
    }
  }

  /** Bytes have no f-strings, so the runtime fills the fields of the literals from `first` to `last`. */
  fillBytes(first: Literal, last: Literal): void {
    this.rewrite.insert(first.start, `${this.rewrite.runtime}.fill(`);
    this.rewrite.insert(last.end, ")");
  }

  /** A dotted name, which unlike a subscript may also stand in a `case` pattern. */
  #read(binding: Binding, { text }: Candidate): string {
    return `${this.rewrite.runtime}.r${this.rewrite.bind(binding, text)}`;
  }

  /** A space only where words would run together, as one at the start of a line is indentation. */
  #gap(offset: number): string {
    return WORD_CHARACTER.test(this.#code.charAt(offset)) ? " " : "";
  }

  #isEscaped(offset: number): boolean {
    let backslashes = 0;
    while (this.#code[offset - 1 - backslashes] === "\\") backslashes++;
    return backslashes % 2 === 1;
  }
}

/** Binds references. Python itself judges the syntax, when the function runs. */
export function translatePython(code: string, references: References): Translation {
  const tokens = tokenize(code, references);
  const binder = new Binder(code, references);
  for (const found of tokens.references) binder.inCode(found);

  let bytes: { first: Literal; hasFields: boolean } | undefined;
  for (const [index, literal] of tokens.literals.entries()) {
    const found = binder.inLiteral(literal);
    if (literal.prefix.includes("b")) {
      bytes = { first: bytes?.first ?? literal, hasFields: bytes?.hasFields || found.length > 0 };
      const next = tokens.literals[index + 1];
      if (next?.joined && next.prefix.includes("b")) continue;
      if (bytes.hasFields) binder.fillBytes(bytes.first, literal);
      bytes = undefined;
    } else if (found.length > 0 && !isFormatted(literal)) binder.makeFormatted(literal, found);
  }
  const { rewrite, problems } = binder;
  return { engine: "sandbox", problems, program: { ...rewrite.finish("", ""), runtime: rewrite.runtime } };
}
