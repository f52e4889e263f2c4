import { PATH_CHARACTER, segmentsOf } from "./reference-shape.ts";

/** The rest of a path, and a closing bracket. */
const REST = new RegExp(String.raw`^(${PATH_CHARACTER}*?)((?<! )>| *\}\})`, "u");
/** What can follow the `>` of a comparison. */
const RIGHT_OPERAND = /^(?:=(?!=)|[ \t]*(?:[\p{L}\p{N}_$({<"'`]|[-+!][\p{L}\p{N}_$(]))/u;

export interface CompletionSite {
  /** The path before the cursor. */
  typed: string;
  /** The text after the cursor. */
  after: string;
  closer: string;
  knownPaths: string[];
}

/**
 * What accepting a completion writes in place of `typed`, and how many characters of `after` it replaces too.
 *
 * In the middle of a reference, the segment under the cursor is replaced and later ones are kept. But the text
 * up to the next `>` may also be a comparison, as when `<order.it` is typed in front of `limit>3`. Where it
 * could be one, it counts as part of the reference only if the inputs bear that out.
 */
export function completionEdit(label: string, site: CompletionSite): { insert: string; replaces: number } {
  const { typed, after, closer, knownPaths } = site;
  const inserted = { insert: label + closer, replaces: 0 };
  const [whole, rest = "", end] = REST.exec(after) ?? [];
  if (!whole || end?.trim() !== closer) return inserted;

  const depth = Math.max(segmentsOf(label).length, segmentsOf(typed).length);
  const kept = segmentsOf(typed + rest).slice(depth);
  const path = label + kept.join("");
  const restOfSegment = /^[^.[]*/.exec(rest)?.[0] ?? "";
  const mayCompare = closer === ">" && RIGHT_OPERAND.test(after.slice(whole.length));
  const isBorneOut =
    label.endsWith(restOfSegment) ||
    knownPaths.includes(typed + rest) ||
    (kept.length > 0 && knownPaths.includes(path));
  return mayCompare && !isBorneOut ? inserted : { insert: path + closer, replaces: whole.length };
}
