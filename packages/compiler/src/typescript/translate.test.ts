import * as fc from "fast-check";
import { expect, test } from "vitest";
import { bodies, load, outcome } from "../../test/programs.ts";
import type { Compilation, Source } from "../compilation.ts";
import { compile } from "../compile.ts";

const inputs = { blocks: { cart: { n: 5, items: [2, 3] }, T: 7 }, env: { KEY: "k" } };
const names = { blocks: ["cart", "T"], env: ["KEY"], params: [] };
const compiled = (code: string, more?: Partial<Source>): Compilation =>
  compile({ code, language: "typescript", profile: "workflow", names, ...more });

test.each<[string, unknown]>([
  ["let a!: number, b: Array<Array<cart>>= [[1]]; a = b[0]![0]!; return a", 1],
  [
    "function f(this: object, a?: number, ...r: string[]): a is 1 { return arguments.length } return [f(1), f.length]",
    [1, 1],
  ],
  ["function f(a: 1): 1\nfunction f(a: any) { return a }\nreturn f<1>(1)", 1],
  [
    "const f = <T>(x: T): {\n a: T\n} => ({ a: x }), g = async <T extends cart>(x: T) => x; return [f(1), await g(2)]",
    [{ a: 1 }, 2],
  ],
  ["return <T,>\n(x: T) => x", expect.any(Function)],
  [
    "return [<T>, <T> + 1, <cart>.n, <cart.items>[1], <cart.items>!.length, <cart.n> as number, {{KEY}}!]",
    [7, 8, 5, 3, 2, 5, "k"],
  ],
  [
    "const x = 1; return [<T>x, <any>[2], <number>-3, <Foo><any>'a', (() => <Foo>{ x })(), <Foo[]>[4]]",
    [1, [2], -3, "a", { x: 1 }, [4]],
  ],
  ["let n = 0; for (let i: number = 0; i<<cart.n>; i++) n++; return n < <cart.n> || n > (1)", true],
  ["type A = '<cart.n>' | `{{KEY}}`; return '<cart.n> {{KEY}}' as A", "5 k"],
  ["return [1 + 2 as number * 3, (1 + 2) as number, (((4)) /* ) */ satisfies 4) as unknown as 4]", [9, 3, 4]],
  ["let a = 1, b = a as number\n[a] = [2]\ntype X = 1\n(() => a++)()\nreturn [a, b]", [3, 1]],
  ["let a: any = {}; (a as any).b = 1; a!.c = 2; (<any>a).d = 3; a.d!++; return a", { b: 1, c: 2, d: 4 }],
  ["interface I { m<const T>(a: T): T } return await { async assert() { return 1 } }.assert()", 1],
  ["try { throw 1 } catch (e: unknown) { return e }", 1],
  [
    "declare const z: 1; declare function q(): void; namespace N { export type A = 1 } export interface I {} return typeof z",
    "undefined",
  ],
  [
    "const type = 1, as = 2, declare = 3, namespace = { abstract: 4 }; return [type, as, declare, namespace.abstract]",
    [1, 2, 3, 4],
  ],
  ["return [1].map(async type => type).length + [{ a: 1 }].map(({ a }: { a: 1 }, i = 0 as 0) => a)[0]", 2],
  [
    "enum E { A, B = 5, C, 'd-e' = B << 1, F = 'f', default = E.C + <cart.n> } return E",
    { A: 0, B: 5, C: 6, "d-e": 10, F: "f", default: 11, 0: "A", 5: "B", 6: "C", 10: "d-e", 11: "default" },
  ],
  [
    "const enum E { E = (1), /* , */ G = (E), }\nenum M { A } enum M { B = 1 } { enum M { C } } return [E.G, M]",
    [1, { A: 0, B: 1, 0: "A", 1: "B" }],
  ],
  [
    `abstract class A<T> implements I<T>, J { abstract x: T; abstract m(): void; declare y: 1; [k: string]: any
      protected static readonly s?: number = 1
      private get: number = 2
      public *g?<U>(): Generator<U> {}
      o(a: 1): void; o(a: any) {} }
    class B extends A<number> implements K { override m() {}; ["k"]!: 1 }
    return [B.s, Object.keys(new B())]`,
    [1, ["get", "k"]],
  ],
  [
    `class A { constructor(public a: number) {} }
    class B extends A { c = 3; constructor(private readonly b = <cart.n>, protected d?: 1) { const two = 2
      super(two)
      this.c += this.b } }
    return JSON.stringify(new B())`,
    '{"a":2,"b":5,"c":8}',
  ],
])("%j runs", async (code, expected) => {
  const { program, diagnostics } = compiled(code);
  expect(diagnostics).toEqual([]);
  expect(await (await load(program!, inputs))()).toEqual(expected);
});

test.each([
  ["const a: Array<\n1> = <crat.items>[0]", "unknown_reference", 2, 6, /crat/],
  ["enum E { A = <crat> + 1 }", "unknown_reference", 1, 14, /crat/],
  ["let a: 1;\nlet b: = 2", "syntax_error", 2, 8, /Unexpected/],
  ["return <Foo, Bar>", "syntax_error", 1, expect.any(Number), /Unexpected/],
  ["namespace N { export const a = 1 }", "syntax_error", 1, 1, /namespace/],
  ["class A { @log m() {} }", "syntax_error", 1, 11, /Decorators/],
  ["```ts\nconst a: 1 = 1\n```", "syntax_error", 1, 1, /fence/],
  [`return ${"<T>(a = ".repeat(40)}1${")".repeat(40)}`, "syntax_error", 1, 1, /too deeply/],
])("%j is refused", (code, kind, line, column, message) => {
  expect(compiled(code).diagnostics).toEqual([{ code: kind, line, column, message: expect.stringMatching(message) }]);
});

test.each([
  ["import type { A } from 'x'; import { type B } from 'x'", "isolate", undefined],
  ["import D, { A } from 'x'; let a: A<typeof D>", "isolate", undefined],
  ["import { A, b, type C, unused } from 'x'; let a: A = b", "sandbox", 'link("x", ["b"]'],
  ["import { unused } from 'x'", "sandbox", 'link("x", []'],
  ["import x = require('x'); return x", "sandbox", "require('x')"],
])("%j imports only values", (code, engine, text) => {
  const compilation = compiled(code);
  expect(compilation).toMatchObject({ engine, diagnostics: [] });
  expect(compilation.program?.source).toContain(text ?? "async function");
});

test("a module exports types beside its function", () => {
  const code = `interface A {} type B = 1; const B = 1; export { A, B, type A as C }; export type { A as D }
    export enum E { X } export enum E { Y = 1 } export abstract class K {} export declare const z: 1
    export default function f(a: 1): 1; export default function f(a: A) {}`;
  expect(compiled(code, { profile: "agent" }).diagnostics).toEqual([]);
});

test("types, enums and parameter properties keep code in the reused context", () => {
  const code = "enum E { A } class B { constructor(private e: E) {} } return new B(<cart.n> as E)";
  expect(compiled(code).program?.reusableSource).toBeDefined();
});

/** TypeScript may read `a<b>` before a bracket, a slash or a line break as type arguments, and `<T>(a)` as an assertion. */
function mayHaveTypeArguments(code: string): boolean {
  const operators = code.replaceAll(/<(?:cart[.\w]*|T)>/g, "(0)").replaceAll(/<\/?b>|<a\.n> ?\{|=>/g, "");
  return /<[^;]*>(?:\s*[(`/<]| *\n)/.test(operators) || /<T>\s*\(/.test(code);
}

test.each([
  ["workflow", ["<cart.n>", "<T>", "<cart.items>[1]", "<cart>.n", "{{KEY}}", "'<cart.n>{{KEY}}'"]],
  ["tool", ["{{cart.n}}", "{{T}}", "{{cart.items}}[1]", "{{KEY}}", "`${{cart.n}}`"]],
] as const)("%s JavaScript with references means the same as TypeScript", async (profile, references) => {
  const property = fc.asyncProperty(bodies([...references]), async (code) => {
    const javaScript = compiled(code, { profile, language: "javascript" });
    fc.pre(javaScript.program !== undefined && !mayHaveTypeArguments(code));
    const typeScript = compiled(code, { profile });
    expect(typeScript).toMatchObject({ diagnostics: [], references: javaScript.references });
    expect("reusableSource" in typeScript.program!).toBe("reusableSource" in javaScript.program!);
    const outcomeOf = async ({ program }: Compilation) => outcome(await load(program!, inputs));
    expect(await outcomeOf(typeScript)).toBe(await outcomeOf(javaScript));
  });
  await fc.assert(property, { seed: 19, numRuns: 2000 });
});
