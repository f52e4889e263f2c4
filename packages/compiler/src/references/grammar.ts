// What a reference looks like, in any language.
import { blockKey } from "@fnq/protocol";
import type { Span } from "../compilation.ts";

const WORD = String.raw`[\p{L}\p{M}\p{N}_\-]+`;
const NAME = `${WORD}(?: +${WORD})*`;
const PATH = String.raw`${NAME}(?:\.${NAME}|\[\d+\])*`;
const ANGLES = `<(${PATH})>`;
const BRACES = String.raw`\{\{[ \t]*(${PATH})[ \t]*\}\}`;
const AT_OFFSET = new RegExp(`${ANGLES}|${BRACES}`, "uy");
const ANYWHERE = new RegExp(`${ANGLES}|${BRACES}`, "gu");

const MAX_NAME_PARTS = 8;

/** Text that has the shape of a reference. */
export interface Candidate extends Span {
  /** As typed, with its brackets. */
  text: string;
  syntax: "angles" | "braces";
  /** Between the brackets. */
  inner: string;
}

function toCandidate({ 0: text, 1: angles, 2: braces = "", index }: RegExpExecArray, base: number): Candidate {
  const start = base + index;
  const syntax = angles === undefined ? "braces" : "angles";
  return { start, end: start + text.length, text, syntax, inner: angles ?? braces };
}

/** The candidate that starts exactly at `offset`. */
export function candidateAt(code: string, offset: number): Candidate | undefined {
  AT_OFFSET.lastIndex = offset;
  const match = AT_OFFSET.exec(code);
  return match ? toCandidate(match, 0) : undefined;
}

export function* candidatesIn(code: string, { start, end }: Span): Generator<Candidate> {
  for (const match of code.slice(start, end).matchAll(ANYWHERE)) yield toCandidate(match, start);
}

/** Whether the character at `offset` of a string literal has a backslash of its own before it. */
export function isEscaped(code: string, offset: number): boolean {
  let backslashes = 0;
  while (code[offset - 1 - backslashes] === "\\") backslashes++;
  return backslashes % 2 === 1;
}

/** The name, then each field and index. */
export const keysOf = (inner: string): [string, ...string[]] => inner.replaceAll("]", "").split(/[.[]/) as [string];

/** A block's name may hold dots, so it can take up several of a path's keys. These are the choices, shortest first. */
export const possibleBlockKeys = (keys: string[]): string[] =>
  keys.slice(0, MAX_NAME_PARTS).map((_, last) => blockKey(keys.slice(0, last + 1).join("")));

/**
 * The `blockKey` of every name that a reference in this code could resolve to, in any language and profile.
 * The code is not parsed, so this also lists what only looks like a reference, as in a comment.
 */
export function mentionedBlockKeys(code: string): string[] {
  const paths = new Set(candidatesIn(code, { start: 0, end: code.length }).map(({ inner }) => inner));
  return [...new Set(paths.values().flatMap((inner) => possibleBlockKeys(keysOf(inner))))];
}
