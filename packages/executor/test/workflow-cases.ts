import { type Case, containing, failsWith, gives, type Request } from "./harness.ts";

const order = {
  id: 41,
  note: 'say "hi"\n',
  lines: [{ sku: "k1" }, { sku: "k2" }],
  "ship to": { 国: "JP" },
  none: null,
};
const given = {
  blocks: { order, "GPT 4.1": { text: "t" }, Größe: { m: 3 }, skipped: null },
  env: { TOKEN: "tok/en 12345", N: 7 },
};
const code = (text: string, more?: Partial<Request>): Request => ({ code: text, ...given, ...more });
const ESCAPED_KEYS = [String.raw`{"k":1,"\\":2}`, String.raw`{"k":1,"\n":2}`];
const logs = (stdout: string): Case[2] => gives(undefined, { stdout });

/** Rows that hold for the workflow and the tool profile alike, as they have no block references. */
export const BODY_CASES: Case[] = [
  ["empty code", code(""), gives(undefined)],
  ["null is a result", code("return null"), gives(null)],
  ["a returned promise is awaited", code("return Promise.resolve(2)"), gives(2)],
  ["variables are text", code("return [{{N}} + 1, environmentVariables.N]"), gives(["71", "7"])],
  ["the arguments are the given names", code("return arguments[0] === params && arguments.length"), gives(2)],
  [
    "sloppy mode",
    code("total = 010; with ({ n: 1 }) total += n; return [total, this === globalThis]"),
    gives([9, true]),
  ],
  ["strict mode on request", code('"use strict"; total = 1'), failsWith("runtime_error", { name: "ReferenceError" })],
  [
    "given names may be declared",
    code("var params = params.p; class environmentVariables {} function fetch() { return 2 } return params + fetch()", {
      params: { p: 1 },
    }),
    gives(3),
  ],
  ["globals may be assigned", code('URL = "u"; Buffer = 1; return [URL, Buffer]'), gives(["u", 1])],
  ["a name like the compiler's", code("const _fnq0 = 1; return _fnq0 + {{N}}"), gives("17")],
  ["a hashbang", code("#!/usr/bin/env node\nreturn 1"), gives(1)],
  [
    "a return that ends without a semicolon",
    code("let a = 1, b = 2\nif (!a) return a++\n[a, b] = [b, a]\nreturn a"),
    gives(2),
  ],
  ["a frozen object ignores writes", code("const o = Object.freeze({ n: 1 }); o.n = 2; return o.n"), gives(1)],
  [
    "a prototype reached through data",
    code("const seen = {}; seen[params.key].hit = 1; return [].hit", { params: { key: "__proto__" } }),
    gives(1),
  ],
  ["code from strings", code('return eval("1") + new Function("return 2")()'), gives(3)],
  [
    "an escaped key is not taken for one parsed before",
    code("return params.texts.map((text) => JSON.parse(text))", { params: { texts: ESCAPED_KEYS } }),
    gives([
      { k: 1, "\\": 2 },
      { k: 1, "\n": 2 },
    ]),
  ],
  [
    "a reviver gets an escaped key and its source",
    code(
      "return params.texts.map((text) => JSON.parse(text, (key, value, { source }) => source ? key + source : value))",
      { params: { texts: ESCAPED_KEYS } },
    ),
    gives([
      { k: "k1", "\\": "\\2" },
      { k: "k1", "\n": "\n2" },
    ]),
  ],
  [
    "a syntax error after an escaped key has its position",
    code("JSON.parse(params.text)", { params: { text: String.raw`{"\u0041\n":1,}` } }),
    failsWith("runtime_error", { name: "SyntaxError", message: containing("at position 14"), line: 1 }),
  ],
  ["the last match", code('/(b)/.test("abc"); return RegExp.$1'), gives("b")],
  [
    "the clock is UTC",
    code("return [new Date(0).getTimezoneOffset(), new Date(2030, 0, 1)]"),
    gives([0, "2030-01-01T00:00:00.000Z"]),
  ],
  [
    "what is left out",
    code("return [typeof WebAssembly, typeof SharedArrayBuffer, typeof process]"),
    gives(Array(3).fill("undefined")),
  ],

  [
    "nested collections",
    code("return new Map([[1, new Set([new Date(NaN), -Infinity, 3n])], ['__proto__', 0]])"),
    gives(JSON.parse('{"1":[null,null,"3"],"__proto__":0}')),
  ],
  [
    "what JSON drops",
    code("return { f() {}, u: undefined, list: [undefined, () => {}] }"),
    gives({ list: [null, null] }),
  ],
  ["one object twice is no cycle", code("const o = {}; return [o, { o }]"), gives([{}, { o: {} }])],
  [
    "a cycle's path and line",
    code("const s = new Set();\ns.add({ 'a b': s });\nreturn { s }"),
    failsWith("result_not_serializable", { message: containing('result.s[0]["a b"]'), line: 3 }),
  ],
  ["a function as the result", code("return () => 1"), failsWith("result_not_serializable", { line: 1 })],
  [
    "a getter that throws",
    code("return { get x() { throw Error('nope') } }"),
    failsWith("result_not_serializable", { message: containing("nope") }),
  ],
  [
    "a result that nests too deeply",
    code("let v = []; for (let i = 0; i < 1e5; i++) v = [v]; return v"),
    failsWith("result_not_serializable", { message: containing("MAX_JSON_DEPTH") }),
  ],
  [
    "the result limit counts bytes",
    code("return '€'.repeat(6e6)"),
    failsWith("result_too_large", { message: containing("MAX_RESULT_BYTES") }),
  ],

  [
    "formats",
    code("console.log('%d%% %s %j %i', '5', [1], 'q', 2.5, 'more'); console.log('%s %s', 1); console.log()"),
    logs('5% [1] "q" 2 more\n1 %s\n\n'),
  ],
  [
    "values in logs",
    code(
      "const o = { e: TypeError('t'), m: new Map([['k', 1n]]) }; o.o = o; console.debug(o, undefined, /r/, function f() {})",
    ),
    logs('{"e":"TypeError: t","m":{"k":"1"},"o":"[Circular]"} undefined /r/ [Function: f]\n'),
  ],
  [
    "counters and assertions",
    code("console.count(); console.count(); console.assert(1); console.assert(0, 'no')"),
    logs("default: 1\ndefault: 2\nERROR: Assertion failed: no\n"),
  ],
  [
    "escaped secrets",
    code(
      "console.log({ t: {{TOKEN}} }, encodeURIComponent({{TOKEN}}), new URL('http://h/?t=' + {{TOKEN}}).search, {{N}}); return {{TOKEN}}",
    ),
    gives("tok/en 12345", { stdout: '{"t":"***"} *** ?t=*** 7\n' }),
  ],
  ["only the named secrets", code("console.log({{TOKEN}})", { secrets: ["N"] }), logs("tok/en 12345\n")],
  [
    "a secret in a name, a stack and a line",
    code("throw Object.assign(Error('tok/en 12345'), { name: {{TOKEN}} })"),
    failsWith("runtime_error", {
      name: "***",
      stack: containing(/^\*{3}: \*{3}\n/),
      lineText: containing("Error('***')"),
    }),
  ],
  [
    "each unhandled rejection",
    code(
      "Promise.reject(Error('a')); Promise.reject('b'); await new Promise((go) => setTimeout(go)); Promise.reject(RangeError('c'))",
    ),
    logs(["Error: a", "b", "RangeError: c"].map((text) => `ERROR: Unhandled rejection: ${text}\n`).join("")),
  ],
  ["a rejection handled in time", code("const p = Promise.reject(1); await null; await p.catch(() => {})"), logs("")],
  [
    "what comes after the end is dropped",
    code("setTimeout(() => console.log('timer')); (async () => { for (;;) await 0 })()"),
    logs(""),
  ],

  [
    "an error in a timer",
    code("console.log('kept');\nsetTimeout(() => null.x);\nawait new Promise(() => {})"),
    failsWith("runtime_error", { name: "TypeError", line: 2 }, { stdout: "kept\n" }),
  ],
  [
    "the author's frames only",
    code("function inner() { JSON.parse('{') }\n[1].forEach(function outer() { inner() })"),
    failsWith("runtime_error", {
      stack: containing(
        /^SyntaxError: .*\n {4}at inner \(function.js:1:25\)\n {4}at outer \(function.js:2:32\)\n {4}at function.js:2:5$/,
      ),
    }),
  ],
  [
    "an error from the host",
    code("\n  crypto.createHash('nope')"),
    failsWith("runtime_error", { line: 2, column: 10 }),
  ],
  [
    "a thrown variable has a position",
    code("const why = 'bad';\n  throw why"),
    failsWith("runtime_error", { message: "bad", line: 2, column: 3 }),
  ],
  ["a thrown object", code("throw { status: 4 }"), failsWith("runtime_error", { message: '{"status":4}', line: 1 })],
  [
    "a message that quotes a stack",
    code("try { null.x } catch (error) {\nthrow new Error('wrapped: ' + error.stack) }"),
    failsWith("runtime_error", { line: 2, column: 7 }),
  ],
  [
    "a line separator in a string starts no line",
    code("const s = '\u2028';\r\nnull.x"),
    failsWith("runtime_error", { line: 2, lineText: "null.x" }),
  ],
  ["an unfinished block", code("if (true) {\n"), failsWith("syntax_error", { name: "SyntaxError", line: 2 })],
  ["a body has no exports", code("export default 1"), failsWith("syntax_error", { message: containing("agent") })],
  ["very deep code", code(`return ${"[".repeat(20_000)}${"]".repeat(20_000)}`), failsWith("syntax_error")],
];

export const WORKFLOW_CASES: Case[] = [
  ...BODY_CASES,
  ["a comparison before a keyword", code("return 1<<order.id> in { true: 0 }"), gives(true)],
  ["a whole block", code("return <Order>"), gives(order)],
  [
    "fields with spaces and other scripts",
    code("return [<order.ship to.国>, <GRÖßE.m>, <order.ID>, <order.note.length>]"),
    gives(["JP", 3, null, 9]),
  ],
  [
    "a block's name with or without its dots",
    code("return [<gpt41.text>, <GPT 4.1.text>, '<GPT 4.1>']"),
    gives(["t", "t", "<GPT 4.1>"]),
  ],
  [
    "a block that did not run",
    code("return [<skipped>, typeof <skipped.a.b>, typeof <order.none.x>]"),
    gives([null, "undefined", "undefined"]),
  ],
  [
    "wherever an expression may start",
    code(
      "function* g() { yield <order.id> } const f = (n = <order.id>) => <order.id>; switch (41) { case <order.id>: return [...<order.lines>, ...g(), f(), await <order.id>, -<order.id> / 2, { [<order.id>]: 1 }] }",
    ),
    gives([...order.lines, 41, 41, 41, -20.5, { 41: 1 }]),
  ],
  [
    "at the start of a line",
    code("const skus = []\n<order.lines>.forEach((line) => skus.push(line.sku))\nreturn skus"),
    gives(["k1", "k2"]),
  ],
  ["as a loop's bound", code("let n = 0; for (let i = 0; i<<order.lines.length>; i++) n++; return n"), gives(2)],
  [
    "in strings, keys and templates",
    code("return { '<order.id>': `$<order.id> ${'<order.lines[0]>'} ${{N}}`, raw: String.raw`\\d<order.note>` }"),
    gives({ 41: '$41 {"sku":"k1"} $7', raw: `\\d${order.note}` }),
  ],
  ["a backslash keeps one as typed", code("return ['\\<order.id>', '\\\\<order.id>']"), gives(["<order.id>", "\\41"])],
  [
    "braces are for variables only",
    code("return {{order.id}}"),
    failsWith("unknown_reference", { message: containing("TOKEN"), column: 8 }),
  ],
  [
    "an unknown reference stops the run before it starts",
    code("console.log(1); if (false) <nowhere>"),
    failsWith("unknown_reference", { column: 28 }, { stdout: "" }),
  ],
  ["a reference cannot be assigned to", code("<order.id> = 1"), failsWith("syntax_error")],
  [
    "an error quotes the reference",
    code("return <order.lines>.nope()"),
    failsWith("runtime_error", { message: "<order.lines>.nope is not a function", column: 22 }),
  ],
  [
    "an own require needs no sandbox",
    code("const require = (n) => n; return require('x')"),
    gives("x", { engine: "isolate" }),
  ],
  [
    "imports need a sandbox",
    code("const os = require('os')"),
    failsWith("sandbox_disabled", { message: containing("E2B_ENABLED") }),
  ],
  ["the timeout has a floor", code("", { timeoutMs: 0 }), gives(undefined, { timeoutMs: 1000 })],
];
