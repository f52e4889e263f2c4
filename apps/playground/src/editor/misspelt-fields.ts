// A missing field is `undefined` and no error, so the check lets it pass. The page has the inputs, and can warn.
import type { RunRequest } from "@fnq/client";
import { hasChildren } from "@fnq/client/exact-json";
import { blockKey } from "@fnq/protocol";
import { closest, distance } from "fastest-levenshtein";
import { clipped } from "../wording.ts";
import { FINISHED, rootOf, segmentsOf } from "./reference-shape.ts";

const PARAMS_PATH = /(?<![\p{L}\p{N}_$.])params(?:\.[\p{L}\p{N}_$]+|\[(?:\d+|"[^"\\\n.[]*"|'[^'\\\n.[]*')\])+/gu;
/** The author expects that the field may be missing. */
const FALLBACK = /^\s*(?:\?\?|\|\||or\b)/;
const MOST_FINDINGS = 50;
const MOST_COMPARED_KEYS = 1000;

export interface MisspeltField {
  offset: number;
  message: string;
}

/** The first field on a path that the data lacks, and the field that was probably meant. */
function firstMissing(root: unknown, path: string, offset: number): (MisspeltField & { meant?: string }) | undefined {
  const [name = "", ...segments] = segmentsOf(path.trimEnd());
  let parent = name;
  let value = root;
  for (const segment of segments) {
    const key = segment.replaceAll(/^(?:\.|\[["']?)|["']?\]$/g, "");
    // An index past the end, or a field of a string or of null, is no matter of spelling.
    if (!hasChildren(value) || (Array.isArray(value) && /^\d+$/.test(key) && !(key in value))) return undefined;
    if (!Object.hasOwn(value, key)) {
      const keys = Array.isArray(value) ? ["length"] : Object.keys(value).slice(0, MOST_COMPARED_KEYS);
      const nearest = keys.length > 0 ? closest(key, keys) : "";
      const isNear = distance(key.toLowerCase(), nearest.toLowerCase()) <= Math.min(2, Math.floor(key.length / 2));
      const meant = isNear && nearest ? nearest : undefined;
      const message = `${parent} has no field "${clipped(key, 100)}".${meant ? ` Did you mean "${meant}"?` : ""}`;
      return { offset: offset + parent.length + segment.indexOf(key), message, meant };
    }
    value = value[key];
    parent += segment;
  }
  return undefined;
}

function* findAll({ code, profile, blocks = {}, params = {}, env = {} }: RunRequest): Generator<MisspeltField> {
  const byKey = new Map(Object.entries(blocks).map(([name, value]) => [blockKey(name), value]));
  for (const match of profile === "agent" ? [] : code.matchAll(FINISHED)) {
    const [whole, opener, path = ""] = match;
    const name = segmentsOf(path)[0] ?? "";
    if (opener !== (profile === "tool" ? "{{" : "<") || code[match.index - 1] === "\\") continue;
    if (profile === "tool" && Object.hasOwn(env, name)) continue;
    const root = profile === "tool" && !byKey.has(rootOf(path)) ? params[name] : byKey.get(rootOf(path));
    const missing = firstMissing(root, path, match.indices?.[2]?.[0] ?? 0);
    const end = match.index + whole.length;
    if (missing && (missing.meant || !FALLBACK.test(code.slice(end, end + 100)))) yield missing;
  }
  // Here a field may be a method, or belong to a `params` of the author's own. So only a near miss counts.
  for (const { 0: path, index } of code.matchAll(PARAMS_PATH)) {
    const missing = code[index + path.length] === "(" ? undefined : firstMissing(params, path, index);
    if (missing?.meant) yield missing;
  }
}

/** `isCode` says whether an offset is outside comments. */
export function misspeltFields(request: RunRequest, isCode: (offset: number) => boolean): MisspeltField[] {
  const found: MisspeltField[] = [];
  for (const { offset, message } of findAll(request)) {
    if (isCode(offset) && found.push({ offset, message }) === MOST_FINDINGS) break;
  }
  return found.sort((one, other) => one.offset - other.offset);
}
