import { afterAll, expect, test } from "vitest";
import type { Source } from "./compilation.ts";
import { Compiler } from "./compiler.ts";

const compiler = new Compiler();
afterAll(() => compiler.close());

const unlimited = (): AbortSignal => new AbortController().signal;
const source = (code: string, blocks: string[] = []): Source => ({
  code,
  language: "javascript",
  profile: "workflow",
  names: { blocks, env: [], params: [] },
});

test("a compilation is cached by its code and its names", async () => {
  const known = await compiler.compile(source("return <a.b>", ["a"]), unlimited);
  expect(await compiler.compile(source("return <a.b>", ["a"]), unlimited)).toBe(known);
  const { diagnostics } = await compiler.compile(source("return <a.b>"), unlimited);
  expect(diagnostics).toMatchObject([{ code: "unknown_reference" }]);
});

test("a large source is compiled on another thread, which a signal stops", async () => {
  const large = "x++;\n".repeat(5000);
  const pending = compiler.compile(source(`${large}?`), unlimited);
  expect(pending).toBeInstanceOf(Promise);
  expect((await pending).diagnostics).toMatchObject([{ code: "syntax_error", line: 5001 }]);
  await expect(compiler.compile(source(large), () => AbortSignal.abort())).rejects.toThrow("abort");
});
