import * as fc from "fast-check";
import { expect, test } from "vitest";
import { JsonLimitError, jsonMembers, scanJson } from "./json-text.ts";

const ARRAY = { kind: "array" };
const SEEDED = { seed: 11, numRuns: 500 };
const text = fc.string({ unit: fc.constantFrom('"', "\\", ",", ":", "[", "]", "{", "}", " ", "é", "__proto__") });
const value = fc.jsonValue({ stringUnit: text.filter(Boolean), maxDepth: 3 });
const indent = fc.constantFrom("", " ", "\t", "\r\n");

test("an array's children parse to its elements", () => {
  const property = fc.property(fc.array(value), indent, (values, space) => {
    const json = JSON.stringify(values, null, space);
    expect(scanJson(json, ARRAY).children.map((child) => JSON.parse(child.bytes))).toEqual(JSON.parse(json));
  });
  fc.assert(property, SEEDED);
});

test("an object's members agree with JSON.parse, also on repeated keys", () => {
  const property = fc.property(fc.array(fc.tuple(text, value)), indent, (entries, space) => {
    const json = `${space}{${entries.map((entry) => entry.map((part) => space + JSON.stringify(part) + space).join(":")).join()}}`;
    const members = [...jsonMembers(json)].map(([key, child]) => [key, JSON.parse(child)]);
    expect(JSON.stringify(Object.fromEntries(members))).toBe(JSON.stringify(JSON.parse(json)));
  });
  fc.assert(property, SEEDED);
});

test("numbers keep their spelling", () => {
  expect(scanJson("[18446744073709551615, 1.0]", ARRAY).children.map(({ text }) => text)).toEqual([
    "18446744073709551615",
    "1.0",
  ]);
});

test.each([undefined, ARRAY])("JSON may nest as deeply as the limit, and no deeper, when cut as %j", (outline) => {
  expect(scanJson('[[["[["]]]', outline, 3).text).toBe('[[["[["]]]');
  expect(() => scanJson("[[[[]]]]", outline, 3)).toThrow(JsonLimitError);
});

test("it accepts exactly the texts that JSON.parse does", () => {
  const accepts = (read, json) => {
    try {
      read(json);
      return true;
    } catch (error) {
      return error.name;
    }
  };
  const piece = fc.constantFrom(
    ...'"\\,:[]{}01-+.eE \t\n\r\f\0\x1f\u00a0/u',
    "",
    "true",
    "nul",
    "\\u00e",
    "x".repeat(45),
    "\\n".repeat(150),
  );
  const damage = fc.array(fc.tuple(fc.nat(), fc.nat(2), piece), { maxLength: 2 });
  const property = fc.property(value, indent, damage, (sound, space, edits) => {
    const json = edits.reduce(
      (text, [place, removed, added]) => {
        const at = place % (text.length + 1);
        return text.slice(0, at) + added + text.slice(at + removed);
      },
      JSON.stringify(sound, null, space),
    );
    for (const whole of [json, `[${json}]`, `{"a":${json}}`]) {
      for (const outline of [
        undefined,
        { ...ARRAY, child: () => ARRAY },
        { kind: "object", child: () => ({ kind: "object" }) },
      ])
        expect(accepts((text) => scanJson(text, outline), whole)).toBe(accepts(JSON.parse, whole));
    }
  });
  fc.assert(property, { seed: 11, numRuns: 10_000 });
});

test("only what the outline names is cut up", () => {
  const outline = { kind: "object", child: (key) => (key === "e" ? undefined : { kind: "object" }) };
  const { children } = scanJson('{"a":{"b\\n":{"c":1},"__proto__":[]},"d":[{}],"e":{"f":1}}', outline);
  expect(children.map((child) => child.children?.map(({ key }) => key))).toEqual([
    ["b\n", "__proto__"],
    undefined,
    undefined,
  ]);
});
