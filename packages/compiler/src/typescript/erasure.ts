import type { Problem, Span } from "../compilation.ts";
import { matchAt } from "../match-at.ts";
import { Rewrite } from "../rewrite.ts";
import type { TsNode } from "./tree.ts";

export const COMMENT = String.raw`//.*|/\*[^]*?\*/`;
const BLANKS = new RegExp(String.raw`(?:\s|${COMMENT})*`, "y");
const BLANKS_AND_CLOSERS = new RegExp(String.raw`(?:[\s)\]]|${COMMENT})*`, "y");

/** One piece of TypeScript, and the edits that make JavaScript of it. */
export class Erasure {
  readonly code: string;
  readonly rewrite: Rewrite;
  readonly problems: Problem[] = [];

  constructor(code: string) {
    this.code = code;
    this.rewrite = new Rewrite(code);
  }

  text({ start, end }: Span): string {
    return this.code.slice(start, end);
  }

  /** Leaves a space, so that the tokens on either side stay apart. */
  remove(span: Span): void {
    this.rewrite.splice(span, " ");
  }

  /** Removes an item of a list, with the comma after it. */
  removeItem({ start, end }: Span): void {
    const next = this.nextToken(end);
    this.remove({ start, end: this.code[next] === "," ? next + 1 : end });
  }

  /** Removes the `?` or `!` after a name that ends at `offset`. */
  removeMarker(offset: number): void {
    const start = this.afterBrackets(offset);
    this.remove({ start, end: start + 1 });
  }

  nextToken(offset: number): number {
    return offset + (matchAt(BLANKS, this.code, offset)?.[0].length ?? 0);
  }

  /** The tree leaves out the brackets around an expression. This is the first token after them. */
  afterBrackets(offset: number): number {
    return offset + (matchAt(BLANKS_AND_CLOSERS, this.code, offset)?.[0].length ?? 0);
  }

  refuse({ start }: TsNode, message: string): void {
    this.problems.push({ code: "syntax_error", message, offset: start });
  }
}
