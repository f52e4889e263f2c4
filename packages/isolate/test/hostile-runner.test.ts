// The test plays a runner that has been taken over. Its process only relays the socket to its stdin and stdout.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { deserialize } from "node:v8";
import { Stop } from "@fnq/engine";
import { MiB } from "@fnq/protocol";
import { expect, onTestFinished, test, vi } from "vitest";
import { FrameReader, lengthPrefix } from "../src/channel/frames.ts";
import { encodeMessage } from "../src/channel/runner-encoding.ts";
import { startEngine } from "./harness.ts";

const RELAY = "const worker = new net.Socket({ fd: 3 }); process.stdin.pipe(worker).pipe(process.stdout)";
const TIMES = { runMs: 1, cpuMs: 1 };
const encode = (message) => encodeMessage(message, Infinity);
const done = (id, result) => ({ type: "done", id, result: { ...TIMES, ...result } });
const status = (tenants) => ({
  type: "status",
  status: { residentBytes: 100 * MiB, tenants, idleBytes: 0, waitingTurns: 0, waitingSlowCalls: 0 },
});

/** Its runs are numbered from 1. */
function startHostile() {
  const child = spawn(process.execPath, ["-e", RELAY], { stdio: ["pipe", "pipe", "pipe", "pipe"] });
  const received = [];
  const frames = new FrameReader(Infinity, (frame) => received.push(...deserialize(frame)));
  child.stdout.on("data", (chunk) => frames.push(chunk));
  child.stdin.on("error", () => {});
  const send = (...messages) => child.stdin.write(Buffer.concat(messages.map(encode)));
  send({ type: "ready" });
  return { ...startEngine(child), child, received, send };
}

test.each([
  ["a result that adds a field", done(1, { result: '1,"status":"failed"' })],
  ["a result that ends a batch's list", done(1, { result: "1}]" })],
  ["an empty result", done(1, { result: "" })],
  ["a result that is not text", done(1, { result: { length: 1 } })],
  ["an unknown error code", done(1, { error: { code: "mine", message: "" } })],
  ["a message that is not text", done(1, { error: { code: "runtime_error", message: 1 } })],
  ["a broken cause", done(1, { error: { code: "runtime_error", message: "", cause: { cause: 1 } } })],
  ["a negative time", done(1, { cpuMs: -1 })],
  ["no result", { type: "done", id: 1 }],
  ["an unknown type", { type: "mine", id: 1 }],
  ["a log that is not text", { type: "progress", id: 1, busy: false, log: [] }],
  ["a log far over the limit", { type: "progress", id: 1, busy: false, log: "x".repeat(2e7) }],
  ["a yield that is not JSON", { type: "request", id: 1, requestId: 1, operation: "yield", args: ['1],"a":[2'] }],
  ["a request with no arguments", { type: "request", id: 1, requestId: 1, operation: "fetch.start" }],
])("%s fails its own run only, and the runner gets no more", async (_, message) => {
  const { run, send, ends } = startHostile();
  const request = vi.fn();
  const [named, neighbour] = [run({}, { request }), run({ tenant: "b" })];
  send(message);
  expect(await named).toMatchObject({ error: { code: "runtime_error", message: expect.stringMatching(/not valid/) } });
  expect(request).not.toHaveBeenCalled();
  expect(await run({ tenant: "b" })).toMatchObject({ result: "1" });

  const ended = once(ends, "end");
  send(done(2, { result: "2" }));
  expect(await neighbour).toMatchObject({ result: "2" });
  expect(await ended).toEqual(["misbehaved"]);
});

test("a run in another runner cannot be answered for", async () => {
  const { run, send } = startHostile();
  const own = run();
  send({ type: "progress", id: 1, busy: false, log: "" }, null, 1, [], done(2, { result: '"forged"' }));
  send(done(1, { result: "0" }), ...[1, 2, 3].map((id) => done(id, { result: '"forged"' })));
  expect(await own).toMatchObject({ result: "0" });
  expect(await run()).toMatchObject({ result: "1" });
});

const frameOf = (json) => Buffer.concat([lengthPrefix(json.length + 4), lengthPrefix(json.length), Buffer.from(json)]);

test.each([
  ["noise", Buffer.from("not a frame at all")],
  ["a frame of 4 GB", lengthPrefix(2 ** 32 - 1)],
  ["an empty frame", lengthPrefix(0)],
  ["broken JSON", frameOf("{")],
  ["a missing attachment", frameOf('"\u007futf8 100"')],
  ["JSON that nests without end", frameOf("[".repeat(1e5) + "]".repeat(1e5))],
  ["too much JSON", frameOf(`[${"{},".repeat(3e6)}1]`)],
])("%s ends the runner, and its runs go to another", async (_, bytes) => {
  const { run, child, ends } = startHostile();
  const [finished, ended] = [run(), once(ends, "end")];
  child.stdin.write(bytes);
  expect(await ended).toEqual(["misbehaved"]);
  expect(await finished).toMatchObject({ result: "1" });
});

test("an error's fields and the warnings pass, and nothing else does", async () => {
  const { run, send } = startHostile();
  const error = { code: "runtime_error", message: "a", data: { n: [1] }, cause: { message: "b", data: { m: null } } };
  const warnings = [{ code: "work_dropped", message: "c" }];
  const finished = run();
  send(done(1, { error: { ...error, lineText: "d" }, warnings, declined: "ttl", runMs: 1e9, cpuMs: 1e9 }));
  const { runMs, cpuMs, ...rest } = await finished;
  expect(rest).toEqual({ error, warnings });
  expect(Math.max(runMs, cpuMs)).toBeLessThan(60_000);
});

test("a run that has had an effect cannot be handed back as unstarted", async () => {
  const { run, send } = startHostile();
  const finished = run({ startBy: Date.now() + 60_000 });
  send({ type: "request", id: 1, requestId: 1, operation: "fetch.start", args: [] });
  send({ type: "returned", id: 1, reason: "memory" });
  expect(await finished).toMatchObject({ error: { code: "runtime_error" } });
});

test("a tenant that the runner never had is neither charged nor quarantined", async () => {
  const { run, send, memory, received } = startHostile();
  void run();
  send({ type: "hogged", tenant: "victim" });
  send(status(Object.entries({ victim: 1e12, a: 1e12 })));
  await expect.poll(() => memory.heldBy("a")).toBeGreaterThan(0);
  expect(memory.heldBy("victim")).toBe(0);
  expect(memory.used).toBeLessThan(200 * MiB);

  // A quarantined tenant's run would go to a new runner.
  void run({ tenant: "victim" });
  await expect.poll(() => received.at(-1)?.compiled?.tenant).toBe("victim");
});

test("a flood of requests fails the run that makes it", async () => {
  const { run, send } = startHostile();
  const request = vi.fn(() => new Promise(() => {}));
  const finished = run({ limits: { memoryMb: 16 } }, { request });
  send(...Array(5000).fill({ type: "request", id: 1, requestId: 1, operation: "fetch.start", args: [] }));
  expect(await finished).toMatchObject({ error: { code: "runtime_error" } });
  expect(request.mock.calls.length).toBeLessThan(2100);
});

test("a flood of messages is read no faster than a set rate", async () => {
  const { run, child, send } = startHostile();
  const finished = run();
  const startedAt = performance.now();
  child.stdin.write(Buffer.concat(Array(80_000).fill(encode({ type: "ready" }))));
  send(done(1, { result: "2" }));
  expect(await finished).toMatchObject({ result: "2" });
  expect(performance.now() - startedAt).toBeGreaterThan(700);
});

test("a run that its runner never ends is given up", async () => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => void vi.useRealTimers());
  const { run, send } = startHostile();
  const [stop, log] = [new Stop(), vi.fn()];
  const finished = run({}, { stop, log });
  stop.request({ code: "cancelled", message: "Cancelled." });
  for (let round = 1; round <= 3; round++) {
    send({ type: "progress", id: 1, busy: false, log: "" });
    while (log.mock.calls.length < round) await new Promise(setImmediate);
    vi.advanceTimersByTime(4000);
  }
  expect(await finished).toMatchObject({ error: { code: "cancelled" } });
});
