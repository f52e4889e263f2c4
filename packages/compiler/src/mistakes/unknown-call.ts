import type { Problem } from "../compilation.ts";
import { listNames } from "../references/names.ts";

const KINDS = { api: ["unknown_api", "API"], tool: ["unknown_tool", "tool"] } as const;

/** The problems among calls whose names are spelt out in the code. */
export function unknownCalls(
  kind: keyof typeof KINDS,
  calls: { name: string; offset: number }[],
  known: string[],
): Problem[] {
  const [code, noun] = KINDS[kind];
  const [names, listed] = [new Set(known), listNames(`${noun}s`, known)];
  return calls
    .filter(({ name }) => !names.has(name))
    .map(({ name, offset }) => ({
      code,
      offset,
      message: `There is no ${noun} named "${name.slice(0, 200)}". ${listed}`,
    }));
}
