import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import type { Compilation } from "../compilation.ts";
import { compile } from "../compile.ts";
import { Lines } from "../lines.ts";
import { originalOffset } from "../rewrite.ts";

const names = { blocks: ["a"], env: ["KEY"], params: [] };
const python = (code: string): Compilation => compile({ code, language: "python", profile: "workflow", names });
/** With each read of a binding as `$`. */
const translated = (code: string): string | undefined =>
  python(code).program?.source.replaceAll(/_fnq0\.r\d+/g, () => "$");

test.each([
  ["return<a.n>if x else{{KEY}}", "return $ if x else $"],
  ["if x:\n  <a.v>.append(1)\n  y = -<a>", "if x:\n  $.append(1)\n  y = -$"],
  ["i<<a.n>", "i<$"],
  ["while i<<a.n> and y: pass", "while i<$ and y: pass"],
  ["{{{KEY}}: {'k': {{ KEY }}}}", "{$: {'k': $}}"],
  ["match <a.n>:\n  case <a.m> | 1: pass", "match $:\n  case $ | 1: pass"],
  ["'{a} <a.n>' u'{{KEY}}' '{b}'", "f'{{a}} {$}' f'{$}' '{b}'"],
  [String.raw`return'\N{DASH}\\N{x}<a.n>'`, String.raw`return f'\N{DASH}\\N{{x}}{$}'`],
  [String.raw`R'\{{KEY}}\N{x}'`, String.raw`rf'\{$}\N{{x}}'`],
  ["f'{<a.n>!r:>{<a.w>}} {{KEY}} {x:{{KEY}}} {{{{KEY}}}}'", "f'{$!r:>{$}} {$} {x:{$}} {{{$}}}'"],
  [`f"{d["<a.k>"]} { {1: <a.n>}[1] }"`, `f"{d[f"{$}"]} { {1: $}[1] }"`],
  ["(b'x'\n b'{{KEY}}'), b'y'", "(_fnq0.fill(b'x'\n b'{$}')), b'y'"],
  ["'''it's\n# <a.n>'''", "f'''it's\n# {$}'''"],
])("%j becomes %j", (code, expected) => {
  expect(translated(code)).toBe(expected);
});

test.each([
  "x<a.n>y",
  "f(x)<a.n>y or 1.<a.n>2 or 's'<a.n>t or None<a.n>z or ...<a.n>z",
  "x<<a>>n",
  "(x\n<a.n>y)",
  "x \\\n<a.n>y",
  "match<a.n>y",
  "x = 1  # <b.n> {{OTHER}} it's",
  "'<a> <b.n> {{OTHER}}'",
  String.raw`'\<a.n> \{{KEY}}'`,
  "f'{{{KEY}}} {x:<10} {x<a.n>y}'",
  "'never closed <a.n>",
])("%j is left alone", (code) => {
  expect(translated(code)).toBe(code);
});

test("references are listed without names, and judged with them", () => {
  const code = "x = <api.data>  # <no.x>\ny = f'{ {{TOKEN}} } <a.n>'";
  const listed = compile({ code, language: "python", profile: "workflow" });
  expect(listed).toMatchObject({
    engine: "sandbox",
    diagnostics: [],
    references: { blocks: ["api", "a"], env: ["TOKEN"] },
  });
  expect(python(code).diagnostics).toMatchObject([
    { code: "unknown_reference", line: 1, column: 5, message: expect.stringContaining("Known blocks: a") },
    { code: "unknown_reference", line: 2, column: 9 },
  ]);
});

test.each(["f'{", "(", "'''", "<a.", "f'{x:", "\\", "{{ ", "i<<a.n>  "])(
  "a long run of %j takes linear time",
  (piece) => {
    const startedAt = performance.now();
    python(piece.repeat(30_000));
    expect(performance.now() - startedAt).toBeLessThan(3000);
  },
);

describe("properties", () => {
  const options = { seed: 20_270_102, numRuns: 1000 };
  const join = (...pieces: string[]) =>
    fc.array(fc.constantFrom(...pieces), { maxLength: 14 }).map((all) => all.join(""));
  const soup = join(
    "<a.n>",
    "{{KEY}}",
    "'",
    '"',
    "'''",
    "f",
    "rb",
    "{",
    "}",
    "(",
    ")",
    ":",
    "#",
    "\\",
    "\n",
    "\r\n",
    " ",
    "<",
    "x",
    "if",
    "😀",
  );

  test("any text keeps its lines, and what is not rewritten maps back to itself", () => {
    const holds = (code: string): void => {
      const { source = "", segments = [] } = python(code).program ?? {};
      expect(new Lines(source).position(source.length).line).toBe(new Lines(code).position(code.length).line);
      for (let at = 0; at < source.length; at++) {
        const isEdit = segments.some(({ start, end }) => start <= at && at < end);
        expect(isEdit || code[originalOffset(segments, at)] === source[at]).toBe(true);
      }
    };
    fc.assert(fc.property(soup, holds), options);
  });

  test("after any comment or literal, code is code again, and within it nothing is", () => {
    const text = join(
      "<b.n>",
      "{{OTHER}}",
      "#",
      String.raw`\'`,
      String.raw`\"`,
      "\\\\",
      "\\\n",
      "(",
      "]",
      " x",
      "{{",
      "}}",
    );
    const literal = fc
      .tuple(fc.constantFrom("", "r", "b", "Rb", "u", "f", "fr"), fc.constantFrom("'", '"', "'''", '"""'), text)
      .map(([prefix, quote, inside]) => prefix + quote + inside + quote);
    const nested = literal.map((inner) => `f"""{${inner}!r:>{w}}"""`);
    const comment = text.map((inside) => `0 # '${inside.replaceAll("\n", "")}`);
    const holds = (pieces: string[]): void => {
      const code = pieces.map((piece) => `y = ${piece}\n<a.n>\n`).join("");
      expect(translated(code)).toBe(code.replaceAll("<a.n>", () => "$"));
    };
    fc.assert(fc.property(fc.array(fc.oneof(literal, nested, comment), { maxLength: 4 }), holds), options);
  });
});
