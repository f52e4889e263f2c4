import * as fc from "fast-check";
import { expect, test } from "vitest";
import { firstKeys, KeySearch } from "./key-search.ts";

const key = fc.string({ unit: fc.constantFrom(...'aAbB1_ ."\\\né😀'), maxLength: 3 });
const loosely = (text: string): string => text.toLowerCase().replaceAll(/[ .]/g, "");

test("a search misses no key that is one of those sought, give or take case, spaces and dots", () => {
  const objects = fc.dictionary(key, fc.jsonValue({ maxDepth: 1 }));
  const property = fc.property(objects, fc.array(key), fc.nat(2), fc.nat(3), (object, sought, indent, more) => {
    const json = Buffer.from(JSON.stringify(object, undefined, indent));
    const members = new KeySearch(sought, () => {}).in(json);
    const expected = Object.keys(object).filter((name) => sought.map(loosely).includes(loosely(name)));
    expect(members.map((member) => member.key)).toEqual(expect.arrayContaining(expected));
    for (const { key: name, start, end } of members)
      expect(JSON.stringify(JSON.parse(json.toString("utf8", start, end)))).toBe(JSON.stringify(object[name]));
    expect(firstKeys(json, more + 1)).toEqual(Object.keys(object).slice(0, more + 1));
  });
  fc.assert(property, { seed: 11, numRuns: 500 });
});
