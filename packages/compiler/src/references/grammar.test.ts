import { blockKey } from "@fnq/protocol";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { compile } from "../compile.ts";
import { mentionedBlockKeys } from "./grammar.ts";

test.each([
  ["return <Get User.id>", "get user"],
  ["return '{{ api.v2.items[0] }}'", "API.v2"],
  ["return <ΟΔΟΣ.n>", "ΟΔΟΣ"],
  ["return <ΟΔΟΣΜΙΑ.n>", "Οδος μια"],
  ["return `${{{cart}}}`", "Cart"],
])("%j mentions %j", (code, name) => {
  expect(mentionedBlockKeys(code)).toContain(blockKey(name));
});

test("code compiles the same when it is given only the blocks that it mentions", () => {
  const name = fc
    .array(fc.constantFrom("a", "B", "Σ", "ς", "İ", "é", "e\u0301", "1", " ", "."), { minLength: 1, maxLength: 3 })
    .map((parts) => parts.join(""));
  const form = fc.constantFrom("<$>", "<$.n>", "{{$}}", "'<$.n[0]>'", "'{{ $.n }}'", "`{{{$.a}}}`");
  const language = fc.constantFrom("javascript", "python");
  const holds = fc.property(fc.array(name, { minLength: 1 }), form, language, (all, form, language) => {
    const code = `return ${form.replace("$", all[0]?.toUpperCase() ?? "")}`;
    const programWith = (blocks: string[]) =>
      compile({ code, language, profile: "workflow", bothSyntaxes: true, names: { blocks, env: [], params: [] } })
        .program;
    const mentioned = mentionedBlockKeys(code);
    expect(programWith(all.filter((block) => mentioned.includes(blockKey(block))))).toEqual(programWith(all));
  });
  fc.assert(holds, { seed: 13, numRuns: 2000 });
});
