// What the compiler decides, seen in whole runs.
import { describe, expect, test } from "vitest";
import { type Case, containing, expectRun, failsWith, gives, type Request, useHarness } from "./harness.ts";

const { run } = useHarness({ LOCAL_SANDBOX_ENABLED: "true" });
const blocks = { note: { text: "100% {hi}", greeting: "Hi {}" } };
const typeScript = (code: string, more?: Partial<Request>): Request => ({
  language: "typescript",
  code,
  blocks,
  ...more,
});
const python = (code: string): Request => ({ language: "python", code, blocks });
const THROWS =
  "enum E {\n  A,\n}\nconst a: {\n  b?: { c: E };\n} = {}; const n: string = <note.text> as string, c = a.b!.c;";
const thrown = failsWith("runtime_error", { line: 6, column: 59, stack: containing("function.js:6:59") });

test.each<Case>([
  ["an error in TypeScript is where it was typed", typeScript(THROWS), thrown],
  [
    "so is one with no stack",
    typeScript("type A = {\n};\nlet a: A; throw 'no' as string"),
    failsWith("runtime_error", { line: 3, column: 11 }),
  ],
  [
    "TypeScript in the tool profile",
    typeScript("return ({{note.text}} as string).length", { profile: "tool" }),
    gives(9),
  ],
  [
    "TypeScript in the agent profile",
    typeScript("export default <T>({ n }: { n: T }): T => n", { profile: "agent", params: { n: 2 } }),
    gives(2),
  ],
  [
    "process.env says what to use",
    { code: "return process.env.A" },
    failsWith("runtime_error", { message: containing("environmentVariables") }),
  ],
  [
    "a run has the compiler's warnings",
    { code: "function main() {}" },
    gives(undefined, { warnings: [{ code: "never_called", line: 1 }] }),
  ],
])("%s", async (_, request, expected) => expectRun(await run(request), expected));

describe.runIf(process.platform === "linux")("in the sandbox", () => {
  test.each<Case>([
    [
      "an error in TypeScript is where it was typed",
      typeScript(`${THROWS} require("os")`),
      { ...thrown, engine: "local" },
    ],
    ["data is not a format field", python("return ('<note.text> '\n f'{1} ' '{}').format(2)"), gives("100% {hi} 1 2")],
    ["nor a conversion", python("return '<note.text> %d' % 1"), gives("100% {hi} 1")],
    [
      "nor when the template has a name",
      python("import textwrap\nform = textwrap.dedent('''\n  <note.text> {n}''').strip()\nreturn form.format(n=1)"),
      gives("100% {hi} 1"),
    ],
    ["text that is not formatted keeps its braces", python("t = '<note.text> {}'\nreturn t"), gives("100% {hi} {}")],
    ["data may be the template itself", python("return '<note.greeting>!'.format('Jo')"), gives("Hi Jo!")],
  ])("%s", async (_, request, expected) => {
    const finished = await run(request);
    expectRun(finished, expected);
    expect(finished.warnings).toBeUndefined();
  });
});
