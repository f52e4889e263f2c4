import * as fc from "fast-check";
import { expect, test } from "vitest";
import { parseExactly } from "./exact-json.ts";

const number = fc.stringMatching(/^-?(0|[1-9]\d{0,25})(\.\d{1,25})?([eE][+-]?\d{1,3})?$/);
/** Among them are strings that look like the start of a member with an integer key. */
const string = fc
  .oneof(fc.stringMatching(/^\d{1,11}$/), fc.stringMatching(/^[{,":1 \\]{0,8}$/), fc.constant("__proto__"))
  .map((text) => JSON.stringify(text));

const { json } = fc.letrec<{ json: string }>((tie) => ({
  json: fc.oneof(
    { maxDepth: 3 },
    number,
    string,
    fc.array(tie("json"), { maxLength: 4 }).map((elements) => `[${elements.join()}]`),
    fc
      .uniqueArray(fc.tuple(string, tie("json")), { selector: ([key]) => key, maxLength: 6 })
      .map((members) => `{${members.map((member) => member.join(":")).join()}}`),
  ),
}));

test("JSON is written as it was read", () => {
  const roundTrips = (text: string): boolean => JSON.stringify(parseExactly(text)) === text;
  fc.assert(fc.property(json, roundTrips), { seed: 7, numRuns: 1000 });
});

test("an object with integer keys can be read like any other", () => {
  const value = parseExactly('{ "7" : "a",\n"2": "b", "7": "c" }') as Record<string, string>;
  expect(Object.entries(value)).toEqual([
    ["7", "c"],
    ["2", "b"],
  ]);
});

test("a syntax error gives its position in the text as it was written", () => {
  expect(() => parseExactly('{"1": 1, "2": 2,}')).toThrow("position 16");
});
