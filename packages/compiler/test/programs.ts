// Generates small programs that are full of what looks like references, and runs compiled ones without an engine.
import { createContext, runInContext } from "node:vm";
import type { Path } from "@fnq/engine";
import * as fc from "fast-check";
import type { Program } from "../src/compilation.ts";

const join = (...parts: (string | fc.Arbitrary<string>)[]): fc.Arbitrary<string> =>
  fc
    .tuple(...parts.map((part) => (typeof part === "string" ? fc.constant(part) : part)))
    .map((texts) => texts.join(""));

const gap = fc.constantFrom("", "", " ", "\n");
const end = fc.constantFrom(";", "\n", ";\n", " // <a.n> {{a}}\n");
const operator = fc.constantFrom("<", ">", "<", ">", "<<", ">>", ">>>", "<=", ">=", "+", "-", "/", "&&");
const ATOMS = ["a.n", "x", "y", "2", "x++", "/<a.n>{{2}}/.source", "'<p.q> {{z}}'", "a.list[0]"];

/** Function bodies whose operands include `moreAtoms`. Some do not parse. */
export function bodies(moreAtoms: string[] = []): fc.Arbitrary<string> {
  const atom = fc.constantFrom(...ATOMS, ...moreAtoms);
  const { statement } = fc.letrec<{ expression: string; statement: string }>((tie) => ({
    expression: fc.oneof(
      { maxDepth: 3 },
      atom,
      join(tie("expression"), gap, operator, gap, tie("expression")),
      join(atom, fc.constantFrom("<", "<<", "\n<"), atom, fc.constantFrom(">", ">>"), gap, tie("expression")),
      join("(", tie("expression"), ")"),
      join("[", tie("expression"), "]"),
      join("`<b>${", tie("expression"), "}</b>`"),
      join("({a:{x}}).a.x+", tie("expression")),
      join("(() => {{ return ", tie("expression"), " }})()"),
    ),
    statement: fc.oneof(
      { maxDepth: 3 },
      join("seen.push(", tie("expression"), ")", end),
      join(fc.constantFrom("", "y = ", "if (x > 3) return ", "if (y > 5) throw "), tie("expression"), end),
      join("{{", gap, tie("statement"), "}}"),
      fc.constantFrom("{{x}}", "{{ x-- }}", "if (x) {{ y }}", "{{a.n}}"),
    ),
  }));
  return fc
    .array(statement, { minLength: 1, maxLength: 4 })
    .map((statements) => `let x = 1, y = 2, a = { n: 3, list: [4] };\n${statements.join("")}\nreturn [x, y]`);
}

const context = createContext();

export const evaluate = (source: string) => runInContext(`(${source})`, context);

/** The author's function. `inputs` has the roots of the references' paths. */
export function load({ source, bindings }: Program, inputs: object = {}): Promise<() => Promise<unknown>> {
  const follow = (path: Path): unknown => path.reduce((value, key) => Reflect.get(Object(value), key), inputs);
  const refs = bindings.map((binding) => {
    if ("value" in binding) return follow(binding.value);
    return "text" in binding && binding.text.map((part) => (typeof part === "string" ? part : follow(part))).join("");
  });
  return evaluate(source)({ refs, mark: (_: number, value: unknown) => value });
}

/** What a function pushed to `seen`, and how it ended. */
export async function outcome(start: () => Promise<unknown>): Promise<string> {
  const seen: unknown[] = (context.seen = []);
  const ending = await start().then(
    (value) => ["returned", value],
    (thrown: Partial<Error>) => ["threw", thrown?.name ?? thrown],
  );
  return JSON.stringify([seen, ending]);
}
