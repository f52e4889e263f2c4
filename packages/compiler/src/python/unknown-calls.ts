import type { Problem, Source } from "../compilation.ts";
import { matchAt } from "../match-at.ts";
import { unknownCalls } from "../mistakes/unknown-call.ts";
import type { Tokens } from "./tokenizer.ts";

// In each, the group is the name. A string counts only if it has no escape, reference or field.
const TOOL_CALL = /tools(?:\.(\p{ID_Continue}+)|\[["']([^"'\\<{\n]*)["']\])\(/duy;
const API_CALL = /apis\.execute\(\s*["']([^"'\\<{\n]*)["']\s*[,)]/dy;

/** Nothing here knows Python's scopes. A name that is ever used without `.` or `[` after it may be the author's own. */
function callsOf(global: string, call: RegExp, code: string, { words }: Tokens): { name: string; offset: number }[] {
  const uses = words.filter(({ name, start }) => name === global && code[start - 1] !== ".");
  if (uses.some(({ end }) => code[end] !== "." && code[end] !== "[")) return [];
  return uses.flatMap(({ start }) => {
    const [offset, end] = matchAt(call, code, start)?.indices?.findLast(Boolean) ?? [];
    return offset === undefined ? [] : [{ name: code.slice(offset, end), offset }];
  });
}

/** For a check, the calls of tools and APIs that the request does not have. */
export function unknownCallsInPython(code: string, tokens: Tokens, { tools, apis }: Source["check"] = {}): Problem[] {
  return [
    ...(tools ? unknownCalls("tool", callsOf("tools", TOOL_CALL, code, tokens), tools) : []),
    ...(apis ? unknownCalls("api", callsOf("apis", API_CALL, code, tokens), apis) : []),
  ];
}
