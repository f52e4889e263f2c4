import { describe, expect, test } from "vitest";
import type { Compilation, Names, Source } from "../compilation.ts";
import { compile } from "../compile.ts";

const NAMES = { blocks: ["Get User", "step1"], env: ["API_KEY", "HOST"], params: ["limit"] };
const compiled = (code: string, more?: Partial<Source>, names?: Partial<Names>): Compilation =>
  compile({ code, language: "javascript", profile: "workflow", names: { ...NAMES, ...names }, ...more });
const python = { language: "python" } as const;
const checked = { ...python, check: {} };
const found = (code: string, line: number, message: RegExp) => [
  expect.objectContaining({ code, line, message: expect.stringMatching(message) }),
];

describe.each(["javascript", "typescript", "python"] as const)("in %s", (language) => {
  const failedBlocks = { Totals: "The step Totals failed.", STEP1: "The step STEP1 failed." };

  test.each(["\nreturn <totals.sum>", "\nreturn <totals>", "\nreturn 'Sum: <totals.sum>'"])(
    "%j refers to a step that failed",
    (code) => {
      const { diagnostics, program } = compiled(code, { language }, { failedBlocks });
      expect(diagnostics).toEqual(found("unknown_reference", 2, /<totals.* The step Totals failed/));
      expect(program).toBeUndefined();
    },
  );

  test("a failed step is no matter where it is text, or a block has its name", () => {
    const code = String.raw`return ['<totals> \<totals.sum>', <step1.n>]`;
    expect(compiled(code, { language }, { failedBlocks }).diagnostics).toEqual([]);
  });

  test.each([
    ["{{API_KYE}}", /mean \{\{API_KEY\}\}/],
    ["{{apiKey}}", /mean \{\{API_KEY\}\}/],
    ["{{HSOT}}", /mean \{\{HOST\}\}/],
    ["<getusers.id>", /mean <Get User\.id>/],
    ["{{step1.id}}", /mean <step1\.id>/],
  ])("%s in a string is nearly a known name", (text, message) => {
    const { warnings, diagnostics } = compiled(`\nreturn '${text} ${text}'`, { language });
    expect(warnings).toEqual(found("reference_left_as_text", 2, message));
    expect(diagnostics).toEqual([]);
  });

  test.each(["{{first_name}} {{API_URL}}", "<step2> <div.card>", String.raw`\{{API_KYE}}`])("%s is text", (text) => {
    expect(compiled(`return '${text}'`, { language }).warnings).toEqual([]);
  });

  test.each([
    ["```js\nreturn 1\n```", 1],
    ["Here is the code:\n\n```\nreturn 1\n```\nDone.", 3],
    ["return 1\n```\n", 2],
  ])("%j has a fence", (code, line) => {
    expect(compiled(code, { language }).diagnostics).toEqual(found("syntax_error", line, /fence/));
  });

  test("a check in a workflow judges variables, and not blocks", () => {
    const { diagnostics, warnings } = compiled(
      "return [<first.n>, '<step2.n>',\n{{NO}}]",
      { language, check: {} },
      { moreBlocks: true },
    );
    expect([...diagnostics, ...warnings]).toEqual(found("unknown_reference", 2, /NO/));
  });
});

test("a fence in a string or a comment is text", () => {
  expect(compiled("/*\n```\n*/ return '```' + `\\`\\`\\``").diagnostics).toEqual([]);
  expect(compiled("return '''\n```\n''' # ```", checked).diagnostics).toEqual([]);
});

test.each([
  ["function help() {}\nasync function main() { return main(help()) }", {}],
  ["\nconst main = async () => { return 1 }; console.log(1)", {}],
  ["import os\nasync def main():\n    def inner(): return 1\n    return main()\ndef help(): return 2", python],
  ["  x = 1\n  def main(a,\nb):\n    return '''\nreturn'''\n# main()", python],
])("%j never calls main", (code, more) => {
  expect(compiled(code, more).warnings).toEqual(found("never_called", 2, /return main\(/));
});

test.each([
  ["function main() {} main()", {}],
  ["function unused() {} if (params.a) return 1", {}],
  ["function main() {} export default () => {}", { profile: "agent" }],
  ["def main(): pass\nif __name__ == '__main__':\n    main()", python],
  ["def unused(): pass\nif params: return 1", python],
  ["@app.route('/')\ndef main(): pass\nclass A:\n    def run(self): pass", python],
] as const)("%j has nothing left uncalled", (code, more) => {
  expect(compiled(code, more).warnings).toEqual([]);
});

test("a variable is not in the environment of the process", () => {
  for (const [code, more] of [
    ["require('os')\nreturn process.env.API_KEY + process.env['API_KEY']", {}],
    ["import os\nreturn os.getenv('API_KEY')", python],
    ["import os\nreturn os.environ.get('API_KEY'), os.environ['PATH']", python],
  ] as const) {
    expect(compiled(code, more).warnings).toEqual(found("not_in_process_env", 2, /API_KEY.*environmentVariables/));
  }
  expect(compiled("import os\nos.environ['API_KEY'] = {{API_KEY}}", python).warnings).toEqual([]);
});

test.each([
  "export default () => [apis.execute('search'), apis.execute(name),\napis.execute('serach')]",
  "import { execute as call } from 'apis'\nexport default () => call(`serach`)",
  "import all from 'apis'\nexport default (apis) => [all.execute('serach'), apis.execute('mine')]",
])("a check finds the misspelt API in %j", (code) => {
  const { diagnostics } = compiled(code, { profile: "agent", check: { apis: ["search"] } });
  expect(diagnostics).toEqual(found("unknown_api", 2, /serach.*search/));
});

test.each([
  ["javascript", "unknown_tool", "tools.search(); tools[name](); ((tools) => tools.mine())();\ntools.serach()"],
  ["typescript", "unknown_tool", "const n: number = 1;\nawait tools['serach'](n)"],
  ["python", "unknown_tool", "tools.search(); my.tools.other(); tools['{{HOST}}']() # tools.no()\ntools.serach(q=1)"],
  ["python", "unknown_tool", "'tools.no()'\ntools['serach']()"],
  ["python", "unknown_api", "tools = []; tools.append(1); apis.execute('se' + 'arch')\napis.execute('serach', {})"],
] as const)("a check of %s finds the %s in %j", (language, code, text) => {
  const { diagnostics } = compiled(text, { language, check: { tools: ["search"], apis: ["search"] } });
  expect(diagnostics).toEqual(found(code, 2, /serach.*search/));
});

test("TypeScript that is sent as JavaScript is told so, and other mistakes are not", () => {
  expect(compiled("const n: number = <step1.n>").diagnostics).toEqual(found("syntax_error", 1, /"typescript"/));
  expect(compiled("const n = ;").diagnostics).toEqual(found("syntax_error", 1, /^Unexpected token$/));
});

describe("a check of Python", () => {
  test.each([
    ["x = <step1.n>\nif x > 0\n    return x", 2, 9],
    ["x = ['😀é <step1.n>', <step1.n>] 1 # {{HOST}}", 1, 34],
    ["\uFEFFa = 1\r\nprint 'a'\r\n", 2, 7],
    ["  a = 1\n  b = = 2", 2, 7],
  ])("refuses %j", (code, line, column) => {
    expect(compiled(code, checked).diagnostics).toMatchObject([{ code: "syntax_error", line, column }]);
  });

  test.each([
    "",
    "# only a comment",
    "# indented\n    x = await f()\n    return x",
    "n = 0\ndef add():\n    nonlocal n\n    n += 1\nfrom os import *\nreturn [x async for x in y]",
    "match <other.n>:\n    case <step1.n> | {{HOST}}: return b'{{HOST}}' + f'{<a b.c>!r:{{HOST}}}'",
    "type A[T] = list[T]\nreturn t'{x}'",
    `return ${"-".repeat(100_000)}1`,
  ])("accepts program %#, with or without names", (code) => {
    expect(compiled(code, checked, { moreBlocks: true }).diagnostics).toEqual([]);
    expect(compiled(code, { ...checked, names: undefined }).diagnostics).toEqual([]);
    expect(compiled("x = (", checked).diagnostics).toHaveLength(1);
  });
});
