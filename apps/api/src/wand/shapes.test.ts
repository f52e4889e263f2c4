import { scanJson } from "@fnq/json";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { shapeOf } from "./shapes.ts";

const shape = (value: unknown) => shapeOf(scanJson(JSON.stringify(value, null, 1)));

test.each([
  [{ a: 1, "b-c": [true, null], é: [], d: {} }, '{a: number, "b-c": (boolean | null)[], é: unknown[], d: {}}'],
  [[{ id: "x" }, { id: "y" }], "{id: string}[]"],
  [{ "mo@example.com": 1, "2024-01-01": 2, "10.0.0.1": 3, "@type": "" }, '{[key: string]: number, "@type": string}'],
  [[[[[[[[1]]]]]]], "unknown[][][][][][][]"],
])("%j is %s", (value, expected) => expect(shape(value)).toBe(expected));

test("a shape does not depend on any value", () => {
  const others: Record<string, unknown> = { string: "other", number: -7, boolean: false };
  const changed = (value: unknown) => JSON.parse(JSON.stringify(value), (_, each) => others[typeof each] ?? each);
  fc.assert(
    fc.property(fc.jsonValue(), (value) => shape(value) === shape(changed(value))),
    { seed: 1 },
  );
});

test("a wide and deep value has a short shape", () => {
  const wide = (value: unknown) => Object.fromEntries(Array.from({ length: 50 }, (_, index) => [`k${index}`, value]));
  expect(shape(wide(wide(wide("")))).length).toBeLessThan(5000);
});
