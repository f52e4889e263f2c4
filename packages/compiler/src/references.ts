import type { Path } from "@fnq/engine";
import { blockKey } from "@fnq/protocol";
import type { Compilation, Names, Source } from "./compilation.ts";

const WORD = String.raw`[\p{L}\p{M}\p{N}_\-]+`;
const NAME = `${WORD}(?: +${WORD})*`;
const PATH = String.raw`${NAME}(?:\.${NAME}|\[\d+\])*`;
const ANGLES = `<(${PATH})>`;
const BRACES = String.raw`\{\{[ \t]*(${PATH})[ \t]*\}\}`;
const AT_OFFSET = new RegExp(`${ANGLES}|${BRACES}`, "uy");
const ANYWHERE = new RegExp(`${ANGLES}|${BRACES}`, "gu");

const LISTED_NAMES = 20;
const MAX_NAME_PARTS = 8;

/** Text that has the shape of a reference. */
export interface Candidate {
  start: number;
  end: number;
  /** As typed, with its brackets. */
  text: string;
  syntax: "angles" | "braces";
  /** Between the brackets. */
  inner: string;
}

function list(kind: string, names: string[]): string {
  if (names.length === 0) return `This run has no ${kind}.`;
  const more = names.length > LISTED_NAMES ? `, and ${names.length - LISTED_NAMES} more` : "";
  return `Known ${kind}: ${names
    .slice(0, LISTED_NAMES)
    .map((name) => name.slice(0, 100))
    .join(", ")}${more}.`;
}

const keysOf = ({ inner }: Pick<Candidate, "inner">): [string, ...string[]] =>
  inner.replaceAll("]", "").split(/[.[]/) as [string];

/** A block's name may hold dots, so it can take up several of a path's keys. These are the choices, shortest first. */
const possibleBlockKeys = (keys: string[]): string[] =>
  keys.slice(0, MAX_NAME_PARTS).map((_, last) => blockKey(keys.slice(0, last + 1).join("")));

/**
 * The `blockKey` of every name that a reference in this code could resolve to, in any language and profile.
 * The code is not parsed, so this also lists what only looks like a reference, as in a comment.
 */
export function mentionedBlockKeys(code: string): string[] {
  const paths = new Set(code.matchAll(ANYWHERE).map(([, angles, braces = ""]) => angles ?? braces));
  return [...new Set(paths.values().flatMap((inner) => possibleBlockKeys(keysOf({ inner }))))];
}

/** The grammar and the meaning of references, for any language. Finding them in code is the language's job. */
export class References {
  readonly #angles: boolean;
  readonly #braces: "variables" | "anything" | "nothing";
  readonly #names: Names | undefined;
  readonly #blocks: Map<string, string>;
  readonly #env: Set<string>;
  readonly #params: Set<string>;
  readonly #used = { blocks: new Set<string>(), env: new Set<string>() };

  constructor({ profile, bothSyntaxes = false, names }: Source) {
    this.#angles = bothSyntaxes || profile === "workflow";
    this.#braces = ({ workflow: "variables", tool: "anything", agent: "nothing" } as const)[
      bothSyntaxes ? "tool" : profile
    ];
    this.#names = names;
    this.#blocks = new Map(names?.blocks.map((name) => [blockKey(name), name]));
    this.#env = new Set(names?.env);
    this.#params = new Set(names?.params);
  }

  /** The candidate that starts exactly at `offset`. */
  at(code: string, offset: number): Candidate | undefined {
    AT_OFFSET.lastIndex = offset;
    const match = AT_OFFSET.exec(code);
    return match ? this.#candidate(match, 0) : undefined;
  }

  /** The known references in the text of a string, which lies at `base` in the code. */
  inText(text: string, base: number): (Candidate & { path: Path })[] {
    const found = [];
    for (const match of text.matchAll(ANYWHERE)) {
      const candidate = this.#candidate(match, base);
      // A bare <name> is far more often markup.
      if (!candidate || (candidate.syntax === "angles" && this.#isBare(candidate))) continue;
      const path = this.use(candidate);
      if (path) found.push({ ...candidate, path });
    }
    return found;
  }

  #isBare(candidate: Candidate): boolean {
    return keysOf(candidate).length === 1 || this.resolve(candidate)?.length === 2;
  }

  #candidate(match: RegExpExecArray, base: number): Candidate | undefined {
    const [text, angles, braces = ""] = match;
    if (angles === undefined ? this.#braces === "nothing" : !this.#angles) return undefined;
    const start = base + match.index;
    return {
      start,
      end: start + text.length,
      text,
      syntax: angles === undefined ? "braces" : "angles",
      inner: angles ?? braces,
    };
  }

  /** The shortest name that is known wins. */
  #inBlock(keys: string[]): Path | undefined {
    for (const [last, key] of possibleBlockKeys(keys).entries()) {
      const block = this.#blocks.get(key);
      if (block !== undefined && (last === 0 || block.includes("."))) return ["blocks", block, ...keys.slice(last + 1)];
    }
    return undefined;
  }

  resolve(candidate: Candidate): Path | undefined {
    const [name, ...fields] = keysOf(candidate);
    const inBlock = this.#inBlock([name, ...fields]);
    if (candidate.syntax === "angles") return inBlock;
    if (this.#env.has(candidate.inner)) return ["env", candidate.inner];
    if (this.#braces === "variables") return undefined;
    const inParams: Path | undefined = this.#params.has(name) ? ["params", name, ...fields] : undefined;
    return fields.length === 0 ? (inParams ?? inBlock) : (inBlock ?? inParams);
  }

  /** {@link resolve}, noting that the code refers to it. */
  use(candidate: Candidate): Path | undefined {
    const path = this.resolve(candidate);
    if (!this.#names) this.#noteUnknown(candidate);
    else if (path && path[0] !== "params") this.#used[path[0]].add(path[1] ?? "");
    return path;
  }

  /** Why a reference in code cannot be resolved, unless references are not being judged. */
  whyUnknown(candidate: Candidate): string | undefined {
    this.#noteUnknown(candidate);
    if (!this.#names) return undefined;
    const { blocks, env, params } = this.#names;
    const text = candidate.text.slice(0, 200);
    if (this.#namesBlock(candidate)) return `${text} refers to an unknown block. ${list("blocks", blocks)}`;
    if (this.#braces === "variables") return `${text} refers to an unknown variable. ${list("variables", env)}`;
    return `${text} is not a variable, a param or a block. ${list("variables", env)} ${list("params", params)} ${list("blocks", blocks)}`;
  }

  #namesBlock(candidate: Candidate): boolean {
    return candidate.syntax === "angles" || (this.#braces === "anything" && keysOf(candidate).length > 1);
  }

  #noteUnknown(candidate: Candidate): void {
    if (this.#namesBlock(candidate)) this.#used.blocks.add(keysOf(candidate)[0]);
    else this.#used.env.add(candidate.inner);
  }

  used(): Compilation["references"] {
    return { blocks: [...this.#used.blocks], env: [...this.#used.env] };
  }
}
