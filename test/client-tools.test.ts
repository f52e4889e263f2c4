import { once } from "node:events";
import { Fnq, type Run, type StreamEvent } from "@fnq/client";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { startFnq } from "./harness/fnq.ts";
import { Cleanup } from "./harness/processes.ts";
import { FaultyProxy } from "./harness/proxy.ts";

const cleanup = new Cleanup();
let url: string;
let fnq: Fnq;

beforeAll(async () => {
  ({ url } = await startFnq(cleanup, "dev", { MAX_TOOL_BYTES: "1000" }));
  fnq = new Fnq({ url });
});
afterAll(() => cleanup.close());

const doubling = () => vi.fn((n: number) => 2 * n);

test("a chain of calls runs each once", async () => {
  const double = doubling();
  const run = await fnq.run({ code: "return tools.double(await tools.double(1))" }, { tools: { double } });
  expect(run).toMatchObject({ result: 4, calls: [{ name: "double", ok: true }, { name: "double" }] });
  expect(double.mock.calls).toEqual([1, 2].map((n) => [n, expect.objectContaining({ runId: run.id })]));
});

test("more parallel calls than a run shows at once are each run once", async () => {
  const double = doubling();
  const code = "return Promise.all(Array.from({ length: 130 }, (_, n) => tools.double(n)))";
  expect(await fnq.result({ code }, { tools: { double } })).toEqual(Array.from({ length: 130 }, (_, n) => 2 * n));
  expect(double).toHaveBeenCalledTimes(130);
});

test("a call that comes while another tool is working is run at once, also after the stream has broken", async () => {
  const proxy = await FaultyProxy.start(cleanup, Number(new URL(url).port));
  proxy.passes = (data) => {
    if (!data.includes("event: call")) return true;
    proxy.passes = () => true;
    proxy.cut();
    return false;
  };
  const { promise, resolve } = Promise.withResolvers<string>();
  const tools = { first: vi.fn(() => promise), second: vi.fn(() => resolve("released")) };
  const code =
    "const first = tools.first(); await new Promise((r) => setTimeout(r, 200)); return [await tools.second(), await first]";
  const behindProxy = new Fnq({ url: `http://127.0.0.1:${proxy.port}` });
  expect(await behindProxy.result({ code }, { tools })).toEqual([null, "released"]);
  expect([tools.first.mock.calls.length, tools.second.mock.calls.length]).toEqual([1, 1]);
});

test("a call that is shown again gets the same answer, and its tool does not run again", async () => {
  const sent: unknown[] = [];
  const losingFirstAnswer: typeof fetch = async (address, init) => {
    const [run, isAnswer] = (address as string).split("/calls/");
    return isAnswer && sent.push(init?.body) === 1 ? fetch(run ?? "") : fetch(address, init);
  };
  const draw = vi.fn(() => Math.random());
  const result = await new Fnq({ url, fetch: losingFirstAnswer }).result(
    { code: "return tools.draw()" },
    { tools: { draw } },
  );
  expect(draw).toHaveBeenCalledTimes(1);
  expect(sent).toEqual(Array(2).fill(JSON.stringify({ result })));
});

test("whatever keeps a tool from answering is thrown in the code", async () => {
  const tools = {
    throws: () => Promise.reject(new Error("no stock")),
    large: () => "x".repeat(2000),
    bigint: () => 1n,
  };
  const code = "return Promise.all(Object.values(tools).map((tool) => tool().catch((error) => error.message)))";
  expect(await fnq.result({ code, tools: [...Object.keys(tools), "toString"] }, { tools })).toEqual(
    [/^no stock$/, /MAX_TOOL_BYTES/, /BigInt/, /no function/].map((message) => expect.stringMatching(message)),
  );
});

test("a tool's signal fires when its run ends, and when the caller gives up", async () => {
  const signals: AbortSignal[] = [];
  const hang = (_: unknown, { signal }: { signal: AbortSignal }) => (signals.push(signal), once(signal, "abort"));
  const run = await fnq.run({ code: "await tools.hang()", timeoutMs: 500 }, { tools: { hang } });
  expect([run.error?.code, signals[0]?.aborted]).toEqual(["timeout", true]);

  const caller = new AbortController();
  const running = fnq.run({ code: "await tools.hang()", timeoutMs: 5000 }, { tools: { hang }, signal: caller.signal });
  await expect.poll(() => signals.length).toBe(2);
  caller.abort(new Error("Enough."));
  await expect(running).rejects.toThrow("Enough.");
  expect(signals[1]?.aborted).toBe(true);
});

test("a run can be answered by hand, and then taken over without a call being run again", async () => {
  const { id } = await fnq.submit({ code: "return tools.slow(await tools.slow(1))", tools: ["slow"] });
  const watching: Promise<Run> = fnq.wait(id);
  const first = (await fnq.stream(id).next()).value as StreamEvent & { id: string };
  expect(first).toMatchObject({ type: "call", name: "slow", input: 1 });
  await fnq.answer(id, first.id, { result: 10 });
  const slow = vi.fn((n: number) => new Promise((resolve) => setTimeout(resolve, 100, n + 1)));
  expect((await fnq.wait(id, { tools: { slow } })).result).toBe(11);
  expect(slow).toHaveBeenCalledTimes(1);
  expect((await watching).result).toBe(11);
});
