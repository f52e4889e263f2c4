import * as fc from "fast-check";
import { expect, test } from "vitest";
import { LineFrameReader } from "./frames.ts";

const frame = fc.record({
  verb: fc.constantFrom("log", "data", "memory"),
  id: fc.nat(),
  body: fc.string({ unit: "binary" }).map((text) => text.replaceAll("\n", "")),
});

test("frames are the same wherever the stream is cut", () => {
  const property = fc.property(fc.array(frame), fc.array(fc.nat(300)), (frames, cuts) => {
    const text = frames.map(({ verb, id, body }) => `${verb} ${id} ${body}\n`).join("");
    const reader = new LineFrameReader(1000);
    const ends = [...cuts.sort((a, b) => a - b), Infinity];
    expect(ends.flatMap((end, at) => reader.read(text.slice(ends[at - 1] ?? 0, end)))).toEqual(frames);
  });
  fc.assert(property, { seed: 1 });
});

test("a frame with no end is refused once it is longer than any can be", () => {
  const reader = new LineFrameReader(10);
  expect(reader.read("log 1 abc")).toEqual([]);
  expect(() => reader.read("def")).toThrow("too long");
});
