// Each snippet runs in Node and in an isolate, and must give the same in both.
import { createRequire } from "node:module";
import { describe, expect, test } from "vitest";
import type { Harness } from "./harness.ts";

const AsyncFunction = (async () => {}).constructor as new (
  ...parts: string[]
) => (require: unknown) => Promise<unknown>;

const PRELUDE = `const crypto = require("crypto"), util = require("util"), zlib = require("zlib");
  const hex = (bytes) => Buffer.from(bytes).toString("hex");
  const thrown = (act) => { try { return ["gave", act()] } catch (error) { return error.name } };
  const rejected = (promise) => promise.then(() => "fulfilled", (error) => error.name);`;

/** What authors do to built-ins before they first touch a global that is loaded on use. */
const PATCHES = {
  "as they are": "",
  "with helpers on prototypes and a fixed clock": `Object.prototype.get = function (key) { return this[key] }; Object.prototype.tag = 1;
    Array.prototype.sum = () => 0; String.prototype.shout = () => ""; Date.now = () => 0;`,
};

/** With `patched: false`, for packages that need the built-ins as they are, those are left alone. */
export function testSameAsNode({ result }: Harness, snippets: Record<string, string>, { patched = true } = {}): void {
  const inNode = new Map<string, Promise<unknown>>();
  describe.each(Object.entries(PATCHES).slice(0, patched ? undefined : 1))("built-ins %s", (_, patch) => {
    test.each(Object.entries(snippets))("%s", async (name, snippet) => {
      if (!inNode.has(name))
        inNode.set(name, new AsyncFunction("require", PRELUDE + snippet)(createRequire(import.meta.url)));
      const expected: unknown = JSON.parse(JSON.stringify(await inNode.get(name)));
      expect(await result({ profile: "tool", code: patch + PRELUDE + snippet, timeoutMs: 10_000 })).toEqual(expected);
    });
  });
}
