import * as fc from "fast-check";
import { expect, test } from "vitest";
import { ItemsFile } from "./items-file.ts";

const items = new ItemsFile("items.jsonl", false);

test("items keep their line numbers, whatever the line ends, marks and blank lines", () => {
  const text = fc.oneof(fc.string({ unit: "binary" }), fc.constant("a\u2028b\u0085c"));
  const line = fc.oneof(
    text.map((value) => JSON.stringify({ value })),
    fc.constantFrom("", " \t"),
  );
  const ending = fc.constantFrom("\n", "\r\n");
  fc.assert(
    fc.property(fc.array(line), ending, fc.boolean(), fc.boolean(), (lines, end, hasMark, hasLastEnd) => {
      const file = Buffer.from((hasMark ? "\uFEFF" : "") + lines.join(end) + (hasLastEnd ? end : ""));
      const read = items.validLines(file).map((found) => [found.number, JSON.stringify(items.itemOf(found).params)]);
      expect(read).toEqual(lines.flatMap((json, index) => (json.trim() ? [[index + 1, json]] : [])));
    }),
    { seed: 11 },
  );
});

test.each([
  [Buffer.from('{}\n\n{"a": 1,}'), /^items.jsonl:3: The line is not valid JSON: .* at column 9\./],
  [Buffer.from("{}\r\n[1]"), /^items.jsonl:2: The line must be a JSON object/],
  [Buffer.from("1.0"), /^items.jsonl:1: The line must be a JSON object/],
  [Buffer.from('{}\n{"a": "é"}', "latin1"), /^items.jsonl:2: The line is not UTF-8/],
  [Buffer.from("\uFEFF{}", "utf16le"), /^items.jsonl:1: The line is not UTF-8/],
])("a bad line is named by its number (%#)", (file, message) => {
  expect(() => items.validLines(file)).toThrow(message);
});
