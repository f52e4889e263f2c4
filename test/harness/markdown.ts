import { readFileSync } from "node:fs";

export interface Fence {
  /** The words after the opening backticks. */
  info: string[];
  text: string;
  line: number;
}

const FENCE = /^( *)(`{3,})(.*)\n([^]*?)^ *\2`* *$/gm;
const CODE_SPAN = /(`+)[^`].*?\1(?!`)|`[^`]`/g;
const LINK = /\]\(<?([^\s)>]+)|^\[[^\]]+\]: *(\S+)|\b(?:src|href)="([^"]+)"/gm;
const HEADING = /^#+ +(.+)$/gm;

/** As much of a Markdown file as it takes to test it. */
export class Markdown {
  readonly #text: string;
  readonly #prose: string;

  constructor(path: string) {
    this.#text = readFileSync(path, "utf8");
    this.#prose = this.#text.replace(FENCE, "");
  }

  fences(): Fence[] {
    return Array.from(this.#text.matchAll(FENCE), ({ 1: indent = "", 3: info = "", 4: text = "", index }) => ({
      info: info.trim().split(/\s+/),
      text: text.replace(new RegExp(`^${indent}`, "gm"), ""),
      line: this.#text.slice(0, index).split("\n").length,
    }));
  }

  /** The targets of links and images. */
  links(): string[] {
    return Array.from(this.#prose.replace(CODE_SPAN, "").matchAll(LINK), (match) => match.slice(1).join(""));
  }

  /** What may follow `#` in a link to this file, as GitHub derives it from the headings. */
  anchors(): string[] {
    const slugs = Array.from(this.#prose.matchAll(HEADING), ([, title = ""]) =>
      title
        .trim()
        .toLowerCase()
        .replace(/\]\([^)]*\)|[^\p{L}\p{N}_ -]/gu, "")
        .replaceAll(" ", "-"),
    );
    return slugs.map((slug, index) => {
      const earlier = slugs.slice(0, index).filter((other) => other === slug).length;
      return earlier ? `${slug}-${earlier}` : slug;
    });
  }
}
