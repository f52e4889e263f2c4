// What a reference looks like. The editor goes by this shape; the check has the last word on what one means.
import { blockKey } from "@fnq/protocol";

export type Opener = "<" | "{{";
export const CLOSERS = { "<": ">", "{{": "}}" };

const NAME_CHARACTER = String.raw`\p{L}\p{M}\p{N}_`;
export const PATH_CHARACTER = String.raw`[${NAME_CHARACTER}.\[\] \-]`;
const PATH = `[${NAME_CHARACTER}]${PATH_CHARACTER}*`;
/** Straight after an operand, `<` compares. */
const OPENER = String.raw`((?<![\p{L}\p{N}_$)\]])<|\{\{)(?:(?<=\{) *)?`;

/** A reference that is being typed, up to the end of the text. The groups are its opener and its path so far. */
export const UNFINISHED = new RegExp(`${OPENER}(${PATH})?$`, "u");
/** Whole references, with the same groups. */
export const FINISHED = new RegExp(String.raw`${OPENER}(${PATH})(?:(?<! )>|\}\})`, "dgu");

/** `a.b[0]` is `a`, `.b` and `[0]`. */
export const segmentsOf = (path: string): string[] => path.split(/(?=[.[])/);

export const rootOf = (path: string): string => blockKey(segmentsOf(path)[0] ?? "");
