import * as fc from "fast-check";
import { expect, test } from "vitest";
import { FrameReader } from "./frames.ts";
import { decodeMessage, encodeMessage } from "./runner-encoding.ts";

const text = fc.oneof(
  fc.string({ unit: "binary" }),
  fc.string({ unit: fc.constantFrom("\u007f", "utf8 1", "bytes 0", "\ud800", '"', "\\") }),
  fc.string({ unit: fc.constantFrom("é", "\udc00", "😀") }).map((part) => part.repeat(300)),
);
const { data } = fc.letrec((tie) => ({
  data: fc.oneof(
    { maxDepth: 3 },
    text,
    fc.integer(),
    fc.constantFrom(null, true),
    fc.uint8Array(),
    fc.array(tie("data")),
    fc.dictionary(fc.oneof(text, fc.constantFrom("2", "1", "__proto__")), tie("data"), { noNullPrototype: true }),
  ),
}));

test("messages come out as they went in, however the stream is cut", () => {
  const property = fc.property(fc.array(fc.record({ data })), fc.integer({ min: 1, max: 5000 }), (messages, size) => {
    const decoded = [];
    const frames = new FrameReader(Infinity, (frame) => decoded.push(decodeMessage(frame)));
    const stream = Buffer.concat(messages.map((message) => encodeMessage(message, Infinity)));
    for (let at = 0; at < stream.length; at += size) frames.push(stream.subarray(at, at + size));
    expect(decoded).toEqual(messages);
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test("a message that the worker would refuse is not encoded", () => {
  const cycle = [];
  cycle.push(cycle);
  const deep = Array.from({ length: 2200 }).reduce((inner) => [inner], []);
  for (const message of [{ text: "x".repeat(2e7) }, { list: Array(5e6).fill(1) }, cycle, deep])
    expect(() => encodeMessage(message, 1.5e7)).toThrow(Error);
});
