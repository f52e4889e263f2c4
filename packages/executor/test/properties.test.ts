import * as fc from "fast-check";
import { expect, test } from "vitest";
import { useHarness } from "./harness.ts";

const { run, result } = useHarness();
const SEEDED = { seed: 20_261, numRuns: 150 };

const hazard = fc.constantFrom(
  "__proto__",
  "constructor",
  "toJSON",
  "then",
  "<b.v>",
  "{{V}}",
  "${1}",
  "$&",
  "`",
  "'",
  '"',
  "\\",
  "\n",
  "\u2028",
  "\ud800",
  "\0",
  "*/",
);
const text = fc
  .array(fc.oneof(hazard, fc.string({ unit: "binary", maxLength: 4 })), { maxLength: 3 })
  .map((parts) => parts.join(""));
const { json } = fc.letrec<{ json: unknown }>((tie) => ({
  json: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(text, fc.double({ noNaN: true, noDefaultInfinity: true }), fc.boolean(), fc.constant(null)),
    fc.array(tie("json"), { maxLength: 3 }),
    fc.array(fc.tuple(fc.oneof(hazard, text), tie("json")), { maxLength: 3 }).map(Object.fromEntries),
  ),
}));

test.each([
  ["workflow", ["<b.v>", "<B.list[1]>", "<b.list.1>", "<b.__proto__>"]],
  ["tool", ["{{b.v}}", "{{ b.list[1] }}", "{{b.__proto__}}", "{{p}}", "{{whole}}"]],
] as const)("any JSON value arrives unchanged by each reference of the %s profile", async (profile, references) => {
  const forms = (reference: string): string => `[${reference}, '(${reference})', "(${reference})", \`(${reference})\`]`;
  const code = `return JSON.stringify([${[...references, "{{V}}"].map(forms).join()}, params.p])`;
  const property = fc.asyncProperty(json, text, async (value, variable) => {
    const b = Object.fromEntries([
      ["v", value],
      ["list", [0, value]],
      ["__proto__", value],
    ]);
    const found = await result({
      profile,
      code,
      blocks: { b, whole: value },
      params: { p: value },
      env: { V: variable },
    });
    const arrives = (sent: unknown): unknown[] => [
      sent,
      ...Array(3).fill(`(${typeof sent === "string" ? sent : JSON.stringify(sent)})`),
    ];
    expect(found).toBe(JSON.stringify([...references.map(() => arrives(value)), arrives(variable), value]));
  });
  await fc.assert(property, SEEDED);
});

test("an error's position is where its author typed it, whatever was rewritten before it", async () => {
  const filler = fc.constantFrom(
    "<b.v>;",
    "void {{V}};",
    "'é😀 <b.v>';",
    "`\n<b.v>${<b.v>}`;",
    "'<b.v>\\\n';",
    "if (!<b.v>) return <b.v>;",
    "if (0) throw 1;",
    "/* \u2028 */",
    "\n",
    "\r\n",
    "\t",
  );
  const fault = fc.constantFrom(
    ["throw ", "new Error(<b.v>)"],
    ["return <b.v> + ", "nowhere"],
    ["", "throw '<b.v>'"],
    ["<b.v>.no.", "where"],
    ["<b.v> + ", ";"],
    ["return ", "<c.v>"],
  );
  const property = fc.asyncProperty(fc.array(filler, { maxLength: 8 }), fault, async (fillers, [lead, culprit]) => {
    const before = (fillers.join("") + lead).split(/\r?\n/);
    const { error } = await run({
      code: fillers.join("") + lead + culprit,
      blocks: { b: { v: "a\nlong value" } },
      env: { V: "v" },
    });
    const last = before.at(-1) ?? "";
    expect(error).toMatchObject({ line: before.length, column: last.length + 1, lineText: last + culprit });
  });
  await fc.assert(property, SEEDED);
});
