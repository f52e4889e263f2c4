import type { Span } from "../compilation.ts";
import { COMMENT, type Erasure } from "./erasure.ts";
import { bodyOf, type TsNode } from "./tree.ts";

const MODIFIER = new RegExp(String.raw`${COMMENT}|\b(public|private|protected|readonly|override|abstract)\b`, "g");
const IMPLEMENTS = new RegExp(String.raw`${COMMENT}|\b(implements)\b`, "g");

/** The keywords in a span that holds only keywords, punctuation and comments. The tree does not place them. */
function keywordsIn(erasure: Erasure, span: Span, pattern: RegExp): Span[] {
  return Array.from(erasure.text(span).matchAll(pattern))
    .filter(([, keyword]) => keyword)
    .map(({ 0: text, index }) => ({ start: span.start + index, end: span.start + index + text.length }));
}

/** Erases the modifiers and the marker of a method or a field. */
export function eraseMember(erasure: Erasure, { start, key, optional, definite }: TsNode): void {
  if (!key) return;
  for (const modifier of keywordsIn(erasure, { start, end: key.start }, MODIFIER)) erasure.remove(modifier);
  if (optional || definite) erasure.removeMarker(key.end);
}

export function eraseClass(erasure: Erasure, node: TsNode): void {
  const body = node.body as TsNode;
  if (node.abstract) erasure.remove({ start: node.start, end: node.start + "abstract".length });
  const [first] = node.implements ?? [];
  if (first) {
    const before = Object.values(node).filter((part: TsNode | null) => part?.type && part.end <= first.start);
    const start = Math.max(node.start, ...before.map(({ end }: TsNode) => end));
    const [keyword] = keywordsIn(erasure, { start, end: first.start }, IMPLEMENTS);
    if (keyword) erasure.remove({ start: keyword.start, end: body.start });
  }
  for (const { kind, value } of bodyOf(body)) {
    if (kind === "constructor" && value?.body) assignParameterProperties(erasure, body, value);
  }
}

/** As TypeScript does for ES2022: each is a field, assigned as soon as the constructor has a `this`. */
function assignParameterProperties(erasure: Erasure, classBody: TsNode, constructor: TsNode): void {
  const names = (constructor.params ?? []).flatMap(({ start, parameter }) => {
    if (!parameter) return [];
    const variable = parameter.left ?? parameter;
    erasure.remove({ start, end: variable.start });
    return [variable.name];
  });
  if (names.length === 0) return;
  const superCall = bodyOf(constructor).find(({ expression }) => expression?.callee?.type === "Super");
  const at = superCall?.end ?? (constructor.body as TsNode).start + 1;
  erasure.rewrite.insert(classBody.start + 1, names.map((name) => `${name};`).join(""));
  erasure.rewrite.insert(at, `;${names.map((name) => `this.${name} = ${name};`).join("")}`);
}
