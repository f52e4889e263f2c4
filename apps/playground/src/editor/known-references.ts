import type { RunRequest } from "@fnq/client";
import { hasChildren } from "@fnq/client/exact-json";
import type { Opener } from "./reference-shape.ts";

const MAX_PATHS = 3000;
const LISTED_ELEMENTS = 1;
const PREVIEW_LENGTH = 32;
/** Other keys exist in the data, but no reference can spell them. */
const SPELLABLE = /^[\p{L}\p{M}\p{N}_-]+(?: +[\p{L}\p{M}\p{N}_-]+)*$/u;

export interface KnownReference {
  /** What stands between the brackets. */
  path: string;
  preview: string;
}

export type KnownReferences = Record<Opener, KnownReference[]>;

function preview(value: unknown): string {
  if (Array.isArray(value)) return `array of ${value.length}`;
  if (hasChildren(value)) return "object";
  const text = JSON.stringify(value);
  return text.length > PREVIEW_LENGTH ? `${text.slice(0, PREVIEW_LENGTH)}…` : text;
}

function childrenOf(path: string, value: unknown): [string, unknown][] {
  if (Array.isArray(value)) return value.slice(0, LISTED_ELEMENTS).map((item, index) => [`${path}[${index}]`, item]);
  if (!hasChildren(value)) return [];
  return Object.entries(value).flatMap(([key, child]) => (SPELLABLE.test(key) ? [[`${path}.${key}`, child]] : []));
}

/** Breadth first, so that the limit cuts off the deepest fields and not whole blocks. */
function pathsIn(roots: Record<string, unknown> = {}): KnownReference[] {
  // A block's name is the same without its dots, and in a reference they would start its fields.
  const found = Object.entries(roots)
    .map(([name, value]): [string, unknown] => [name.replaceAll(".", ""), value])
    .filter(([name]) => SPELLABLE.test(name));
  for (const [path, value] of found) {
    if (found.length >= MAX_PATHS) break;
    found.push(...childrenOf(path, value).slice(0, MAX_PATHS - found.length));
  }
  return found.map(([path, value]) => ({ path, preview: preview(value) }));
}

/** What a request's code can refer to, by the bracket that opens the reference. */
export function knownReferences({ profile, blocks, params, env = {} }: RunRequest): KnownReferences {
  // A variable's value may be a secret, so it gets no preview.
  const variables = Object.keys(env).map((path) => ({ path, preview: "variable" }));
  if (profile === "agent") return { "<": [], "{{": [] };
  if (profile === "tool") return { "<": [], "{{": [...variables, ...pathsIn(params), ...pathsIn(blocks)] };
  return { "<": pathsIn(blocks), "{{": variables };
}
