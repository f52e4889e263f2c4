import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Secrets } from "./secrets.ts";
import { Transcript } from "./transcript.ts";

const secretsOf = (...values: string[]): Secrets => new Secrets({ env: Object.fromEntries(values.entries()) });

// A small alphabet makes secrets overlap, and contain each other.
const word = (minLength: number, maxLength: number): fc.Arbitrary<string> =>
  fc.string({ unit: fc.constantFrom("a", "a", "b", "\n"), minLength, maxLength });
const scenario = fc.array(word(8, 12), { minLength: 1, maxLength: 3 }).chain((values) =>
  fc.record({
    values: fc.constant(values),
    text: fc.array(fc.oneof(fc.constantFrom(...values), word(0, 9))).map((parts) => parts.join("")),
    sizes: fc.array(fc.nat(15)),
  }),
);

function write(transcript: Transcript, text: string, sizes: number[]): string {
  let at = 0;
  return [...sizes, Infinity].map((size) => transcript.append(text.slice(at, (at += size)))).join("");
}

test("masking gives the same stdout however the text is chunked", () => {
  const property = fc.property(scenario, ({ values, text, sizes }) => {
    const transcript = new Transcript(secretsOf(...values), Infinity);
    const shown = write(transcript, text, sizes);
    const stdout = transcript.finish();
    expect(stdout).toBe(secretsOf(...values).mask(text));
    expect(stdout.slice(0, shown.length)).toBe(shown);
    expect(values.filter((value) => stdout.includes(value))).toEqual([]);
  });
  fc.assert(property, { seed: 5, numRuns: 2000 });
});

test("the limit never leaves the start of a secret", () => {
  const transcript = new Transcript(secretsOf("0123456789"), 12);
  transcript.append("key=0123456789");
  expect(transcript.append("more")).toBe("");
  expect(transcript.finish()).toMatch(/^key=\*{3}\n\[stdout truncated/);
});
