import * as fc from "fast-check";
import { expect, test } from "vitest";
import { bind, parseInputs } from "./inputs.ts";

function textOf(layers, ...keys) {
  return bind([{ text: [["blocks", ...keys]] }], parseInputs(layers, "{}"), layers)[0];
}

test("an integer in a string keeps every digit, from the layer that counts", () => {
  const layers = ['{"blocks":{"a":{"id":1111111111111111111}}}', '{"blocks":{"a": {"id":\r\n-9007199254740993}}}'];
  expect(textOf(layers, "a", "id")).toBe("-9007199254740993");
});

test("other numbers, and digits in strings, are written as JavaScript writes them", () => {
  const layer = String.raw`{"blocks":{"a":[1.0, 1e21, 12345678901234567.5, "\\", " 12345678901234567890", 12345678901234567890]}}`;
  expect(textOf([layer], "a")).toBe(
    String.raw`[1,1e+21,12345678901234568,"\\"," 12345678901234567890",12345678901234567890]`,
  );
});

test("any data with long integers comes out as it went in", () => {
  const text = fc.string({ unit: fc.constantFrom('"', "\\", ":", ",", " ", "[", "12345678901234567890", "\n") });
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.oneof(fc.bigInt({ min: -(10n ** 40n), max: 10n ** 40n }), text, fc.integer(), fc.constant(null)),
      fc.array(tie("value")),
      fc.dictionary(text, tie("value")),
    ),
  }));
  const json = (data, indent) =>
    JSON.stringify(data, (_, entry) => (typeof entry === "bigint" ? JSON.rawJSON(String(entry)) : entry), indent);
  const property = fc.property(value, fc.nat(1), (data, indent) => {
    expect(textOf([json({ blocks: { a: [data] } }, indent)], "a")).toBe(json([data]));
  });
  fc.assert(property, { seed: 3, numRuns: 300 });
});

test("a value that the code puts into a string keeps its digits", () => {
  const layers = ['{"blocks":{"id":1234567890123456789,"list":[1]}}'];
  const bindings = ["id", "list"].map((key) => ({ value: ["blocks", key], inString: true }));
  expect(bind(bindings, parseInputs(layers, "{}"), layers)).toEqual(["1234567890123456789", [1]]);
});
