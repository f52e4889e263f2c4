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
  const known = await compiler.compile(source("return <a.b>", ["a"]), "", unlimited);
  expect(await compiler.compile(source("return <a.b>", ["a"]), "", unlimited)).toBe(known);
  const { diagnostics } = await compiler.compile(source("return <a.b>"), "", unlimited);
  expect(diagnostics).toMatchObject([{ code: "unknown_reference" }]);
});

test("a large source is compiled on another thread, which a signal stops", async () => {
  const large = "x++;\n".repeat(5000);
  const pending = compiler.compile(source(`${large}?`), "", unlimited);
  expect(pending).toBeInstanceOf(Promise);
  expect((await pending).diagnostics).toMatchObject([{ code: "syntax_error", line: 5001 }]);
  await expect(compiler.compile(source(large), "", () => AbortSignal.abort())).rejects.toThrow("abort");
});

test("a tenant's sources wait for each other, and another tenant's do not wait for them", async () => {
  const finished: string[] = [];
  const send = async (tenant: string, index: number): Promise<void> => {
    await compiler.compile(source(`${tenant}${index}++;\n`.repeat(10_000)), tenant, unlimited);
    finished.push(tenant);
  };
  await Promise.all([...Array.from({ length: 30 }, (_, index) => send("busy", index)), send("quiet", 0)]);
  expect(finished.indexOf("quiet")).toBeLessThan(20);
});

test("a source that is waiting for its turn can be stopped, and copies of one are compiled once", async () => {
  const large = source("y++;\n".repeat(5000));
  const copies = [1, 2].map(() => compiler.compile(large, "a", unlimited));
  const stop = new AbortController();
  const stopped = compiler.compile(large, "a", () => stop.signal);
  stop.abort(new Error("stopped"));
  await expect(Promise.race([stopped, ...copies])).rejects.toThrow("stopped");
  expect(await copies[1]).toBe(await copies[0]);
});
