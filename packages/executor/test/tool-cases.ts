import { type Case, containing, failsWith, gives } from "./harness.ts";
import { BODY_CASES } from "./workflow-cases.ts";

const given = {
  blocks: { "Cart Total": { sum: 9.5, tags: ["a"] }, both: { n: "block" } },
  params: { both: { n: "param" }, off: false },
  env: { HOST: "h" },
};
const row = (name: string, code: string, expected: Case[2]): Case => [name, { code, ...given }, expected];

const CASES: Case[] = [
  ...BODY_CASES,
  ["a param named like an operator", { code: "return (() => {{new}})()", params: { new: 1 } }, gives(1)],
  row(
    "paths",
    "return [{{carttotal.tags[0]}}, {{ Cart Total.tags.0 }}, {{carttotal.no.where}} ?? 0]",
    gives(["a", "a", 0]),
  ),
  row(
    "a bare name is a param before a block, and a path the other way",
    "return [{{both}}, {{both.n}}, {{off}}]",
    gives([{ n: "param" }, "block", false]),
  ),
  row(
    "beside other braces",
    "const f = () => {{HOST}}; return {a:{{HOST}}, b: f(), c: `${{{HOST}}}`, ...{{both}}}",
    gives({ a: "h", b: "h", c: "h", n: "param" }),
  ),
  row("at the start of a statement", "let n = 0\n{{carttotal.tags}}.forEach(() => n++)\nreturn n", gives(1)),
  row(
    "after a currency sign",
    "return [`${{carttotal.sum}}`, '${{carttotal.sum}}', `${{no.such}}`]",
    gives(["$9.5", "$9.5", "${{no.such}}"]),
  ),
  row("unknown names in text stay", "return '{{HOST}} {{who}} {{carttotal.tags}}'", gives('h {{who}} ["a"]')),
  row(
    "an unknown name lists what is known",
    "return {{who}}",
    failsWith("unknown_reference", { message: containing(/HOST.*off.*Cart Total/) }),
  ),
  row(
    "angle brackets are syntax errors",
    "return <both.n>",
    failsWith("syntax_error", { column: 8, message: containing("{{block") }),
  ),
  row(
    "every form of import",
    "import path, { sep as s } from 'node:path'; import * as qs from 'querystring'; const { EventEmitter } = await import('events'); return [path.basename('a/b'), s, qs.escape(' '), typeof EventEmitter]",
    gives(["b", "/", "%20", "function"]),
  ),
  row(
    "a missing export",
    "\nimport { nope } from 'path'",
    failsWith("runtime_error", { name: "SyntaxError", line: 2 }),
  ),
  row(
    "another of Node's modules",
    "\nimport 'node:fs'",
    failsWith("import_not_allowed", { line: 2, message: containing("zlib") }),
  ),
  row("a module named at run time", "\nrequire('f' + 's')", failsWith("import_not_allowed", { line: 2 })),
  row(
    "a module may be patched for one run",
    "const path = require('path'), seen = path.mine; path.mine = 1; return seen ?? 0",
    gives(0),
  ),
  row("the default timeout", "", gives(undefined, { timeoutMs: 10_000 })),
];

export const TOOL_CASES = CASES.map(([name, request, expected]): Case => [
  name,
  { ...request, profile: "tool" },
  expected,
]);
