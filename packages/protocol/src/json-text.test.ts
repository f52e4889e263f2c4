import * as fc from "fast-check";
import { expect, test } from "vitest";
import { jsonChildren, jsonMembers, NestingError } from "./json-text.ts";

const SEEDED = { seed: 11, numRuns: 500 };
const text = fc.string({ unit: fc.constantFrom('"', "\\", ",", ":", "[", "]", "{", "}", " ", "é", "__proto__") });
const value = fc.jsonValue({ stringUnit: text.filter(Boolean), maxDepth: 3 });
const indent = fc.constantFrom("", " ", "\t", "\r\n");

test("an array's children parse to its elements", () => {
  const property = fc.property(fc.array(value), indent, (values, space) => {
    const json = JSON.stringify(values, null, space);
    expect(jsonChildren(json).map((child) => JSON.parse(child))).toEqual(JSON.parse(json));
  });
  fc.assert(property, SEEDED);
});

test("an object's members agree with JSON.parse, also on repeated keys", () => {
  const property = fc.property(fc.array(fc.tuple(text, value)), indent, (entries, space) => {
    const json = `${space}{${entries.map((entry) => entry.map((part) => space + JSON.stringify(part) + space).join(":")).join()}}`;
    const members = [...jsonMembers(jsonChildren(json))].map(([key, child]) => [key, JSON.parse(child)]);
    expect(JSON.stringify(Object.fromEntries(members))).toBe(JSON.stringify(JSON.parse(json)));
  });
  fc.assert(property, SEEDED);
});

test("numbers keep their spelling", () => {
  expect(jsonChildren("[18446744073709551615, 1.0]")).toEqual(["18446744073709551615", "1.0"]);
});

test("a child may nest as deeply as the limit, and no deeper", () => {
  expect(jsonChildren('[[["[["]]]', 2)).toEqual(['[["[["]]']);
  expect(() => jsonChildren("[[[[]]]]", 2)).toThrow(NestingError);
});
