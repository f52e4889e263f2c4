import type { Path } from "@fnq/engine";
import { blockKey } from "@fnq/protocol";
import type { Compilation, Names, Problem, Source, Span } from "../compilation.ts";
import { type Candidate, candidateAt, candidatesIn, isEscaped, keysOf, possibleBlockKeys } from "./grammar.ts";
import { listNames, SpellingGuesses } from "./names.ts";

/** A candidate that stands for a value. */
export interface Reference extends Candidate {
  path: Path;
}

const quote = ({ text }: Candidate): string => text.slice(0, 200);

/** What the references of one source mean, and what is wrong with them. Finding them is the language's job. */
export class References {
  readonly problems: Problem[] = [];
  readonly fillsPatterns: boolean;
  readonly #angles: boolean;
  readonly #braces: "variables" | "anything" | "nothing";
  readonly #names: Names | undefined;
  /** The names of blocks, failed ones too, by their `blockKey`. */
  readonly #blocks: Map<string, string>;
  readonly #failures: Map<string, string>;
  readonly #withoutOutput: Set<string>;
  readonly #env: Set<string>;
  readonly #params: Set<string>;
  readonly #used = { blocks: new Set<string>(), env: new Set<string>() };
  readonly #guesses = new SpellingGuesses();
  readonly #leftAsText = new Set<string>();

  constructor({ profile, bothSyntaxes = false, names }: Source) {
    this.fillsPatterns = bothSyntaxes;
    this.#angles = bothSyntaxes || profile === "workflow";
    this.#braces = ({ workflow: "variables", tool: "anything", agent: "nothing" } as const)[
      bothSyntaxes ? "tool" : profile
    ];
    this.#names = names;
    this.#failures = new Map(Object.entries(names?.failedBlocks ?? {}));
    this.#blocks = new Map([...this.#failures.keys(), ...(names?.blocks ?? [])].map((name) => [blockKey(name), name]));
    for (const name of names?.blocks ?? []) this.#failures.delete(name);
    this.#withoutOutput = new Set(names?.blocksWithoutOutput);
    this.#env = new Set(names?.env);
    this.#params = new Set(names?.params);
  }

  /** The candidate that starts exactly at `offset`, if the profile has its syntax. */
  at(code: string, offset: number): Candidate | undefined {
    const candidate = candidateAt(code, offset);
    return candidate && this.#hasSyntax(candidate) ? candidate : undefined;
  }

  /** Where a candidate's value lies. This only looks, so a parser may ask about what turns out to be no reference. */
  resolve({ inner, syntax }: Candidate): Path | undefined {
    const [name, ...fields] = keysOf(inner);
    const inBlock = this.#inBlock([name, ...fields]);
    if (syntax === "angles") return inBlock;
    if (this.#env.has(inner)) return ["env", inner];
    if (this.#braces === "variables") return undefined;
    const inParams: Path | undefined = this.#params.has(name) ? ["params", name, ...fields] : undefined;
    return fields.length === 0 ? (inParams ?? inBlock) : (inBlock ?? inParams);
  }

  /** Resolves a reference that stands in code, where an unknown name is an error. */
  inCode(candidate: Candidate): Path | undefined {
    const path = this.resolve(candidate);
    if (path) return this.#use(candidate, path);
    this.#noteUnknown(candidate);
    const why = this.#whyUnknown(candidate);
    if (why) this.#report("unknown_reference", candidate, why);
    return undefined;
  }

  /** The references in the text of a literal. Unknown names stay text, as do escaped ones unless it is `raw`. */
  inText(code: string, span: Span, { raw = false } = {}): Reference[] {
    const found: Reference[] = [];
    for (const candidate of candidatesIn(code, span)) {
      if (!this.#hasSyntax(candidate) || (!raw && isEscaped(code, candidate.start))) continue;
      const path = this.resolve(candidate);
      if (this.#isMeantAsText(candidate, path)) continue;
      if (path) found.push({ ...candidate, path: this.#use(candidate, path) });
      else if (this.#names) this.#warnIfMisspelt(candidate, this.#names);
      else this.#noteUnknown(candidate);
    }
    return found;
  }

  /** The variables in a regular expression, which only Sim fills in. `a<b.c>` is the pattern's own text. */
  inPattern(code: string, span: Span): Reference[] {
    if (!this.fillsPatterns) return [];
    return Array.from(candidatesIn(code, span)).flatMap((candidate) =>
      this.resolve(candidate)?.[0] === "blocks" ? [] : this.inText(code, candidate),
    );
  }

  used(): Compilation["references"] {
    return { blocks: [...this.#used.blocks], env: [...this.#used.env] };
  }

  #hasSyntax({ syntax }: Candidate): boolean {
    return syntax === "angles" ? this.#angles : this.#braces !== "nothing";
  }

  /** The shortest name that is known wins. */
  #inBlock(keys: string[]): Path | undefined {
    for (const [last, key] of possibleBlockKeys(keys).entries()) {
      const block = this.#blocks.get(key);
      if (block !== undefined && (last === 0 || block.includes("."))) return ["blocks", block, ...keys.slice(last + 1)];
    }
    return undefined;
  }

  #isMeantAsText({ syntax, inner }: Candidate, path: Path | undefined): boolean {
    // A bare <name> is far more often markup.
    if (syntax === "angles") return keysOf(inner).length === 1 || path?.length === 2;
    // Sim names every block of a workflow, and sends no output for those that its code does not refer to.
    return path?.[0] === "blocks" && this.#withoutOutput.has(path[1] ?? "");
  }

  #use(candidate: Candidate, path: Path): Path {
    const [root, name = ""] = path;
    if (root !== "params") this.#used[root].add(name);
    const failure = root === "blocks" && this.#failures.get(name);
    if (failure) this.#report("unknown_reference", candidate, `${quote(candidate)} has no value. ${failure}`);
    return path;
  }

  #namesBlock({ syntax, inner }: Candidate): boolean {
    return syntax === "angles" || (this.#braces === "anything" && keysOf(inner).length > 1);
  }

  #noteUnknown(candidate: Candidate): void {
    if (this.#namesBlock(candidate)) this.#used.blocks.add(keysOf(candidate.inner)[0]);
    else this.#used.env.add(candidate.inner);
  }

  /** Absent where the names at hand are not all that the run will have. */
  #whyUnknown(candidate: Candidate): string | undefined {
    if (!this.#names) return undefined;
    const { blocks, env, params, moreBlocks } = this.#names;
    const text = quote(candidate);
    if (candidate.syntax === "braces" && this.#braces === "variables") {
      return `${text} refers to an unknown variable. ${listNames("variables", env)}`;
    }
    if (moreBlocks) return undefined;
    if (this.#namesBlock(candidate)) return `${text} refers to an unknown block. ${listNames("blocks", blocks)}`;
    const known = [listNames("variables", env), listNames("params", params), listNames("blocks", blocks)];
    return `${text} is not a variable, a param or a block. ${known.join(" ")}`;
  }

  /** Most unknown names in strings belong to the author's own templates. One that is nearly right is a mistake. */
  #warnIfMisspelt(candidate: Candidate, { blocks, env, params, moreBlocks }: Names): void {
    if (this.#leftAsText.has(candidate.text)) return;
    this.#leftAsText.add(candidate.text);
    const [name] = keysOf(candidate.inner);
    const fields = candidate.inner.slice(name.length);
    const inBraces = candidate.syntax === "braces";
    const variable = inBraces && this.#guesses.closeTo(candidate.inner, env);
    const param = inBraces && this.#braces === "anything" && this.#guesses.closeTo(name, params);
    const mayBeBlock = fields !== "" || this.#braces === "anything";
    const block = mayBeBlock && !moreBlocks && this.#guesses.closeTo(name, blocks);

    let meant: string;
    if (variable) meant = `{{${variable}}}`;
    else if (param) meant = `{{${param}${fields}}}`;
    else if (block) meant = this.#angles ? `<${block}${fields}>` : `{{${block}${fields}}}`;
    else return;
    const message = `${quote(candidate)} is not a known name, so it stays as text. Did you mean ${meant.slice(0, 200)}?`;
    this.#report("reference_left_as_text", candidate, message);
  }

  #report(code: Problem["code"], { start }: Candidate, message: string): void {
    this.problems.push({ code, message, offset: start });
  }
}
