import type { Problem, Span } from "../compilation.ts";

export interface Named extends Span {
  name: string;
}

/** What other platforms call for the author. */
const ENTRY_NAME = /^(?:main|run|execute|handler|lambda_handler)$/;

/**
 * For code that returns nothing: a warning about a top-level function that is named only within itself.
 * `words` are all the names in the code.
 */
export function neverCalled(functions: Named[], words: Named[]): Problem[] {
  const unused = new Map(functions.map((declared) => [declared.name, declared]));
  for (const { name, start, end } of words) {
    const declared = unused.get(name);
    if (declared && (start < declared.start || end > declared.end)) unused.delete(name);
  }
  const all = [...unused.values()];
  const found = all.find(({ name }) => ENTRY_NAME.test(name)) ?? all.at(-1);
  if (!found) return [];
  const name = found.name.slice(0, 100);
  const message =
    `${name} is declared and never called, and the code returns nothing. ` +
    `The code is itself a function's body, so end it with: return ${name}(…)`;
  return [{ code: "never_called", message, offset: found.start }];
}
