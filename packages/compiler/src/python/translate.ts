import type { Binding } from "@fnq/engine";
import type { Source, Span, Translation } from "../compilation.ts";
import { fenceProblem } from "../mistakes/markdown-fence.ts";
import { variablesReadFromProcess } from "../mistakes/process-env.ts";
import type { Candidate } from "../references/grammar.ts";
import type { Reference, References } from "../references/references.ts";
import { originalOffset, Rewrite } from "../rewrite.ts";
import { indentAt, neverCalledInPython } from "./never-called.ts";
import { syntaxProblem } from "./syntax.ts";
import { Templates } from "./templates.ts";
import { isFormatted, type Literal, tokenize, type Tokens } from "./tokenizer.ts";
import { unknownCallsInPython } from "./unknown-calls.ts";

const WORD_CHARACTER = /[\w\u0080-\uffff]/;
const BRACES = /[{}]/g;
/** Escapes come first, so that the braces of `\N{DASH}` are passed over. */
const BRACES_AND_ESCAPES = /\\\\|\\N\{[\w -]*\}|[{}]/g;

/** Replaces each reference with a read from the runtime's bindings. No value ever enters the source. */
class Binder {
  readonly rewrite: Rewrite;
  readonly #code: string;
  readonly #references: References;
  readonly #templates: Templates;

  constructor(code: string, { words }: Tokens, references: References) {
    this.#code = code;
    this.#references = references;
    this.#templates = new Templates(code, words);
    this.rewrite = new Rewrite(code);
  }

  /** An unknown reference is replaced too, so that a check can parse the rest. Such a program is never run. */
  inCode(found: Candidate): void {
    const path = this.#references.inCode(found);
    const read = path ? this.#read({ value: path }, found.text) : `${this.rewrite.runtime}.unknown`;
    this.rewrite.replace(found, this.#gap(found.start - 1) + read + this.#gap(found.end));
  }

  /** Turns each reference into a replacement field, in literals that Python joins into one. */
  inLiterals(literals: Literal[]): void {
    const referencesIn = ({ texts, prefix }: Literal): Reference[] =>
      texts.flatMap((text) => this.#references.inText(this.#code, text, { raw: prefix.includes("r") }));
    const parts = literals.map((literal) => ({ literal, found: referencesIn(literal) }));
    const all = parts.flatMap(({ found }) => found);
    if (all.length === 0) return;

    const whole = { start: literals[0]?.start ?? 0, end: literals.at(-1)?.end ?? 0 };
    const isBytes = literals.some(({ prefix }) => prefix.includes("b"));
    const escapes = isBytes ? "" : this.#escapesFor(whole, all);
    for (const reference of all) {
      this.rewrite.replace(reference, `{${this.#read({ text: [reference.path] }, reference.text)}${escapes}}`);
    }
    if (isBytes) return this.#fillBytes(whole);
    for (const { literal, found } of parts) {
      if (found.length > 0 && !isFormatted(literal)) this.#makeFormatted(literal, found);
    }
  }

  /**
   * For a template, the calls that double its special characters in a value. Those are bindings too, as an f-string
   * cannot hold every kind of quote before Python 3.12.
   */
  #escapesFor(whole: Span, found: Reference[]): string {
    const special = this.#templates.specialIn(whole) ?? "";
    const ownText = [...found, { start: whole.end }].map(({ start }, index) =>
      this.#code.slice(found[index - 1]?.end ?? whole.start, start),
    );
    // With no field of its own, as in "<config.greeting>".format(name), the data is meant to be the template.
    if (!special || !ownText.some((text) => text.includes(special.charAt(0)))) return "";
    return Array.from(special, (character) => {
      const read = this.#read({ text: [character] }, character);
      return `.replace(${read}, ${read} * 2)`;
    }).join("");
  }

  /** An f-string can still be joined to its neighbours, and leaves every escape for Python to read. */
  #makeFormatted({ start, end, prefix }: Literal, found: Reference[]): void {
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

  /** Bytes have no f-strings, so the runtime fills their fields. */
  #fillBytes({ start, end }: Span): void {
    this.rewrite.insert(start, `${this.#gap(start - 1)}${this.rewrite.runtime}.fill(`);
    this.rewrite.insert(end, ")");
  }

  /** A dotted name, which unlike a subscript may also stand in a `case` pattern. */
  #read(binding: Binding, label: string): string {
    return `${this.rewrite.runtime}.r${this.rewrite.bind(binding, label)}`;
  }

  /** A space only where words would run together, as one at the start of a line is indentation. */
  #gap(offset: number): string {
    return WORD_CHARACTER.test(this.#code.charAt(offset)) ? " " : "";
  }
}

/** Groups the literals that Python joins. Those in an f-string's fields come between its neighbours in `literals`. */
function joinedGroups(literals: Literal[]): Literal[][] {
  const groups: Literal[][] = [];
  const groupOf = new Map<Literal | undefined, Literal[]>();
  for (const literal of literals) {
    const group = groupOf.get(literal.joinedTo) ?? [];
    if (group.push(literal) === 1) groups.push(group);
    groupOf.set(literal, group);
  }
  return groups;
}

/** Binds references. A run leaves the syntax for the sandbox's Python to judge, and a check has it parsed here. */
export function translatePython(code: string, source: Source, references: References): Translation {
  const tokens = tokenize(code, references);
  if (tokens.fence !== undefined) return { engine: "sandbox", problems: [fenceProblem(tokens.fence)] };

  const binder = new Binder(code, tokens, references);
  for (const found of tokens.references) binder.inCode(found);
  for (const group of joinedGroups(tokens.literals)) binder.inLiterals(group);
  const { rewrite } = binder;
  // The parser describes every comment that it is shown, at a hundred times its size.
  if (source.check) for (const comment of tokens.comments) rewrite.replace(comment, "");
  const program = { ...rewrite.finish("", ""), runtime: rewrite.runtime };

  const indented = indentAt(code, tokens.statements[0] ?? 0) > 0;
  const invalid = source.check && syntaxProblem(program.source, { indented });
  const problems = invalid
    ? [{ ...invalid, offset: originalOffset(program.segments, invalid.offset) }]
    : [
        ...neverCalledInPython(code, tokens),
        ...unknownCallsInPython(code, tokens, source.check),
        ...variablesReadFromProcess(code, source, references.used().env),
      ];
  return { engine: "sandbox", problems, program };
}
