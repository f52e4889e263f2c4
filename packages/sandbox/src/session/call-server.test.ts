import { duplexPair } from "node:stream";
import * as fc from "fast-check";
import { expect, test, vi } from "vitest";
import { ByteReader, callFrame, PREFIX_BYTES, readPrefix } from "../call-frames.ts";
import { CallServer } from "./call-server.ts";

const ROOM = 100_000;

/** A server whose tenant has {@link ROOM}, with a tool that echoes, one that is long-winded and one that is silent. */
function connect() {
  const held = { bytes: 0 };
  const server = new CallServer({
    request: async (_, [name, input]) =>
      name === "silent" ? new Promise(() => {}) : name === "long" ? "x".repeat(ROOM) : input,
    takeBytes(amount, what) {
      if (held.bytes + amount > ROOM) throw new RangeError(`${what} has no room.`);
      held.bytes += amount;
      return () => void (held.bytes -= amount);
    },
  });
  const [guest, worker] = duplexPair();
  server.accept(worker);
  const reader = new ByteReader(guest);
  const nextReply = async () => {
    const { id, headBytes, bodyBytes } = readPrefix(await reader.take(PREFIX_BYTES));
    return { id, ...JSON.parse(String(await reader.take(headBytes))), body: String(await reader.take(bodyBytes)) };
  };
  return { server, guest, held, nextReply };
}

test("requests are answered in order, however their bytes are split", async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(fc.json(), { maxLength: 10 }), fc.integer({ min: 1, max: 50 }), async (inputs, size) => {
      const { server, guest, nextReply } = connect();
      const bytes = Buffer.concat(inputs.map((input, id) => callFrame(id, { tool: "echo" }, input)));
      for (let at = 0; at < bytes.length; at += size) guest.write(bytes.subarray(at, at + size));
      for (const [id, body] of inputs.entries()) expect(await nextReply()).toEqual({ id, body });
      server.close();
    }),
    { seed: 1, numRuns: 50 },
  );
});

test.each([
  [{ tool: 1 }, "", /malformed/],
  [{ yield: "1" }, "", /malformed/],
  [{ tool: "x".repeat(300_000) }, "", /take more than/],
  [{ tool: "echo" }, "x".repeat(ROOM), /The call has no room/],
  [{ tool: "long" }, "", /The reply has no room/],
])("bad request %# is refused, and the next is served", async (head, body, message) => {
  const { guest, held, nextReply } = connect();
  guest.write(callFrame(1, head, body));
  expect(await nextReply()).toMatchObject({ id: 1, error: { message: expect.stringMatching(message) } });
  guest.write(callFrame(2, { tool: "echo" }, "2"));
  expect(await nextReply()).toEqual({ id: 2, body: "2" });
  await vi.waitFor(() => expect(held.bytes).toBe(0));
});

test("calls that have no answer are bounded, and give their bytes back when the run ends", async () => {
  const { server, guest, held, nextReply } = connect();
  for (let id = 0; id < 100; id++) guest.write(callFrame(id, { tool: "silent" }));
  expect(await nextReply()).toMatchObject({ id: 24, error: { name: "RangeError" } });
  server.close();
  expect(held.bytes).toBe(0);
});
