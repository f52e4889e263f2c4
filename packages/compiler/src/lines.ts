export function withoutByteOrderMark(code: string): string {
  return code.replace(/^\uFEFF/, "");
}

/** The line breaks that an editor shows. */
const EDITOR_BREAKS = /\r\n?|\n/g;

/** Converts between offsets in a text and its lines and columns, which count from 1. */
export class Lines {
  readonly #text: string;
  readonly #breaks: RegExp;
  #cachedStarts: number[] | undefined;

  constructor(text: string, breaks = EDITOR_BREAKS) {
    this.#text = text;
    this.#breaks = breaks;
  }

  get #starts(): number[] {
    this.#cachedStarts ??= [
      0,
      ...Array.from(this.#text.matchAll(this.#breaks), (found) => found.index + found[0].length),
    ];
    return this.#cachedStarts;
  }

  position(offset: number): { line: number; column: number } {
    const line = this.#starts.findLastIndex((start) => start <= offset) + 1;
    return { line, column: offset - this.offset(line, 1) + 1 };
  }

  offset(line: number, column: number): number {
    return (this.#starts[line - 1] ?? this.#text.length) + column - 1;
  }

  text(line: number): string {
    return this.#text.slice(this.offset(line, 1), this.#starts[line]).replace(this.#breaks, "");
  }
}
