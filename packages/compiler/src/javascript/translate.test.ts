import { createContext, runInContext } from "node:vm";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { compile } from "../compile.ts";

const join = (...parts: (string | fc.Arbitrary<string>)[]): fc.Arbitrary<string> =>
  fc
    .tuple(...parts.map((part) => (typeof part === "string" ? fc.constant(part) : part)))
    .map((texts) => texts.join(""));

const gap = fc.constantFrom("", "", " ", "\n");
const end = fc.constantFrom(";", "\n", ";\n", " // <a.n> {{a}}\n");
const operator = fc.constantFrom("<", ">", "<", ">", "<<", ">>", ">>>", "<=", ">=", "+", "-", "/", "&&");
const atom = fc.constantFrom("a.n", "x", "y", "2", "x++", "/<a.n>{{2}}/.source", "'<p.q> {{z}}'", "a.list[0]");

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

const context = createContext();
const runtime = { refs: [], mark: (_: number, value: unknown) => value };

async function outcome(start: () => Promise<unknown>): Promise<string> {
  const seen: unknown[] = (context.seen = []);
  const ending = await start().then(
    (value) => ["returned", value],
    (thrown: Partial<Error>) => ["threw", thrown?.name ?? thrown],
  );
  return JSON.stringify([seen, ending]);
}

test.each(["workflow", "tool"] as const)("%s code with no references means what it meant", async (profile) => {
  const property = fc.asyncProperty(fc.array(statement, { minLength: 1, maxLength: 4 }), async (statements) => {
    const code = `let x = 1, y = 2, a = { n: 3, list: [4] };\n${statements.join("")}\nreturn [x, y]`;
    let original: () => Promise<unknown>;
    try {
      original = runInContext(`(async function () {\n${code}\n})`, context);
    } catch {
      return fc.pre(false);
    }
    const { program, diagnostics } = compile({
      code,
      profile,
      language: "javascript",
      names: { blocks: [], env: [], params: [] },
    });
    expect(diagnostics).toEqual([]);
    const translated = await runInContext(`(${program?.source})`, context)(runtime);
    expect(await outcome(translated)).toBe(await outcome(original));
  });
  await fc.assert(property, { seed: 77, numRuns: 3000 });
});

test("without names, references are listed and not judged", () => {
  const code = "return [{{cart.sum}}, `${{tax.rate}}`, {{KEY}}]";
  const { diagnostics, references } = compile({ code, profile: "tool", language: "javascript" });
  expect(diagnostics).toEqual([]);
  expect(references).toEqual({ blocks: ["cart", "tax"], env: ["KEY"] });
});
