import * as fc from "fast-check";
import { expect, test } from "vitest";
import { bodies, evaluate, load, outcome } from "../../test/programs.ts";
import { compile } from "../compile.ts";

test.each(["workflow", "tool"] as const)("%s code with no references means what it meant", async (profile) => {
  const property = fc.asyncProperty(bodies(), async (code) => {
    let original: () => Promise<unknown>;
    try {
      original = evaluate(`async function () {\n${code}\n}`);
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
    const translated = await load(program!);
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

test("for Sim, a pattern's variables are filled in, and braces stay where a block has no output", async () => {
  const code =
    "const RegExp = 0; return [/^{{P}}\\d{{x}}$/i.test('ABB1{{x}}'), /{{P}}/u.flags, 'Hi {{api.n}} {{api}}']";
  const names = { blocks: ["api"], blocksWithoutOutput: ["api"], env: ["P"], params: [] };
  const { program } = compile({ code, profile: "workflow", language: "javascript", bothSyntaxes: true, names });
  expect(await (await load(program!, { env: { P: "ab+" } }))()).toEqual([true, "u", "Hi {{api.n}} {{api}}"]);
});

test("a reference that is only joined to text is marked, so that a long integer keeps its digits", () => {
  const code =
    "return [`${<a.yes1>} ${<a.no1> + 1}`, '/' + x + <a.yes2>, <a.no2> + 1 + '/', tag`${<a.no3>}`, '' + <a.no4>.b]";
  const names = { blocks: ["a"], env: [], params: [] };
  const { bindings, labels } = compile({ code, profile: "workflow", language: "javascript", names }).program!;
  expect(labels.filter((_, slot) => "inString" in bindings[slot]!)).toEqual(["<a.yes1>", "<a.yes2>"]);
});
