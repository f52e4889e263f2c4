import * as fc from "fast-check";
import { expect, test } from "vitest";
import { parseJson } from "./parse-json.ts";

test("a key with an escape is not taken for one seen before", () => {
  parseJson(String.raw`{"first":1,"\\":2}`);
  expect(Object.keys(parseJson(String.raw`{"first":1,"\n":2}`) as object)).toEqual(["first", "\n"]);
});

test("a string may hold millions of escapes", () => {
  const value = { "\n": '"'.repeat(8e6) };
  expect(parseJson(JSON.stringify(value))).toEqual(value);
});

test("any JSON text is read as it was written", () => {
  const stringUnit = fc.constantFrom('"', "\\", "\n", ":", " ", "1", "\uE000", "é", "__proto__");
  const property = fc.property(fc.jsonValue({ stringUnit, maxDepth: 3 }), fc.nat(1), (value, indent) => {
    const text = JSON.stringify(value, null, indent).replaceAll("é", "\\u00e9");
    const nameStrings = (key, entry) => (typeof entry === "string" ? key + entry : entry);
    expect(JSON.stringify(parseJson(text))).toBe(JSON.stringify(value));
    expect(JSON.stringify(parseJson(text, nameStrings))).toBe(JSON.stringify(value, nameStrings));
  });
  fc.assert(property, { seed: 2, numRuns: 1000 });
});
