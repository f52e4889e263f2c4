import type { Problem } from "../compilation.ts";
import { matchAt } from "../match-at.ts";
import { type Named, neverCalled } from "../mistakes/never-called.ts";
import type { Tokens } from "./tokenizer.ts";

const DEF = /(?:async[ \t]+)?def[ \t]+(\p{ID_Continue}+)/uy;

export function indentAt(code: string, offset: number): number {
  let indent = 0;
  while (/[ \t]/.test(code.charAt(offset - 1 - indent))) indent++;
  return indent;
}

export function neverCalledInPython(code: string, { statements, words }: Tokens): Problem[] {
  /** The functions and methods that no other function encloses. */
  const outermost: (Named & { indent: number; decorated: boolean })[] = [];
  for (const [index, start] of statements.entries()) {
    const indent = indentAt(code, start);
    const last = outermost.at(-1);
    if (last?.end === code.length) {
      if (indent > last.indent) continue;
      last.end = start;
    }
    const name = matchAt(DEF, code, start)?.[1];
    const decorated = code[statements[index - 1] ?? start] === "@";
    if (name) outermost.push({ name, start, end: code.length, indent, decorated });
  }

  let next = 0;
  for (const { name, start } of words) {
    while ((outermost[next]?.end ?? Infinity) <= start) next++;
    if (name === "return" && start < (outermost[next]?.start ?? Infinity)) return [];
  }
  // A decorator may register its function somewhere.
  const topLevel = indentAt(code, statements[0] ?? 0);
  return neverCalled(
    outermost.filter(({ indent, decorated }) => indent === topLevel && !decorated),
    words,
  );
}
