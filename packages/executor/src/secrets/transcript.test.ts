import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Secrets } from "./secrets.ts";
import { Transcript } from "./transcript.ts";

const secretsOf = (...values: string[]): Secrets => new Secrets({ env: Object.fromEntries(values.entries()) });

// A small alphabet makes secrets overlap, and contain each other.
const word = (minLength: number, maxLength: number): fc.Arbitrary<string> =>
  fc.string({ unit: fc.constantFrom("a", "a", "b", "\n"), minLength, maxLength });
const scenario = fc.array(fc.oneof(word(8, 12), word(60, 140)), { minLength: 1, maxLength: 3 }).chain((values) =>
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

test("masking gives the same stdout however the text is chunked", async () => {
  const property = fc.asyncProperty(scenario, async ({ values, text, sizes }) => {
    const transcript = new Transcript(secretsOf(...values), Infinity);
    const shown = write(transcript, text, sizes);
    const stdout = await transcript.finish();
    expect([stdout]).toEqual(await secretsOf(...values).maskAll([{ text }]));
    expect(stdout.slice(0, shown.length)).toBe(shown);
    expect(values.filter((value) => stdout.includes(value))).toEqual([]);
  });
  await fc.assert(property, { seed: 5, numRuns: 2000 });
});

test("the limit never leaves the start of a secret", () => {
  const transcript = new Transcript(secretsOf("0123456789"), 12);
  transcript.append("key=0123456789");
  expect(transcript.append("more")).toBe("");
  expect(transcript.finish()).toMatch(/^key=\*{3}\n\[stdout truncated/);
});

test("with more secrets than one index holds, stdout comes at the end, masked and cut as ever", async () => {
  const values = Array.from({ length: 3000 }, (_, n) => `secret-number-${n}-end`);
  const transcript = new Transcript(secretsOf(...values), 150);
  expect(transcript.append(`${values[0]} and ${values[2999]} ${".".repeat(95)}`)).toBe("");
  transcript.append(values[1500]!);
  expect(await transcript.finish()).toMatch(/^\*{3} and \*{3} \.+\n\[stdout truncated/);
});
