// Single runs of one quick program that arrive together go to a runner as one slice.
import { sliceSize, Stop } from "@fnq/engine";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { RunnerProcess } from "../../isolate/src/supervisor/runner-process.ts";
import { useHarness } from "./harness.ts";

const { executor, execute, load, run } = useHarness();
const sent = vi.spyOn(RunnerProcess.prototype, "run");
const sliceSizes = () => sent.mock.calls.flatMap(([{ compiled }]) => compiled.items?.length ?? []);

const code = `
  if (params.does === "throw") throw new Error("mine");
  while (params.does === "loop");
  console.log(params.n);
  return [params.n, environmentVariables.WHO]`;
const NUMBERS = Array.from({ length: 10 }, (_, n) => n);
const request = (n, more) => ({ code, params: { n }, env: { WHO: "a" }, timeoutMs: 1000, ...more });
const gives = (n, who = "a") => ({ result: [n, who], stdout: `${n}\n` });

beforeEach(async () => {
  // A tenant of its own, as a try that failed keeps its tenant's program out of reused contexts for a while.
  const tenant = expect.getState().currentTestName;
  const isQuick = (outcome) => outcome.reused && sliceSize(outcome) > NUMBERS.length;
  for (let tries = 0; !isQuick(await execute(request(0, { tenant }))); tries++) expect(tries).toBeLessThan(200);
  sent.mockClear();
});

test("only runs with one tenant and the same variables and limits share a slice", async ({ task }) => {
  const kinds = [{}, { env: { WHO: "b" } }, { tenant: "another" }, { limits: { memoryMb: 64 } }, { timeoutMs: 2000 }];
  const runs = await Promise.all(NUMBERS.map((n) => run(request(n, { tenant: task.name, ...kinds[n % 5] }))));
  expect(runs).toMatchObject(NUMBERS.map((n) => gives(n, n % 5 === 1 ? "b" : "a")));
  expect(sliceSizes()).toEqual([2, 2, 2, 2, 2]);
});

test.for([
  ["throw", { code: "runtime_error", message: "mine", line: 2 }],
  ["loop", { code: "timeout" }],
])("a run that does a %s in a slice fails alone", async ([does, error], { task }) => {
  const requests = NUMBERS.map((n) => request(n, { tenant: task.name, params: { n, does: n === 3 && does } }));
  const runs = await Promise.all(requests.map((each) => run(each)));
  expect(runs).toMatchObject(NUMBERS.map((n) => (n === 3 ? { error } : gives(n))));
  expect(sliceSizes()).toEqual([10]);
});

test("stopping one run of a slice ends no other", async ({ task }) => {
  const stop = new Stop();
  const looping = run(request(0, { tenant: task.name, params: { does: "loop" } }), { stop });
  const others = Promise.all(NUMBERS.map((n) => run(request(n, { tenant: task.name }))));
  await vi.waitUntil(() => sliceSizes().length > 0, { interval: 1 });
  stop.request({ code: "cancelled", message: "Cancelled." });
  expect((await looping).error.code).toBe("cancelled");
  expect(await others).toMatchObject(NUMBERS.map((n) => gives(n)));
});

test("a run in a slice is charged for its own hashes, and cannot reach those of the one before", async () => {
  const hashing = `
    const hash = require("crypto").createHash("md5");
    if (params.steals) return hash.digest.call({ $handle: 2 }, "hex");
    hash.update("x".repeat(params.length));
    return params.keeps ? hash.copy() && "kept" : hash.digest("hex")`;
  const given = [{ keeps: true }, { steals: true }, ...Array(6).fill({}), { length: 3e6 }];
  const slice = {
    ...load({ code: hashing, engine: "isolate" }),
    items: given.map((params) => JSON.stringify({ params })),
  };
  // On a busy machine, a slice may run out of time before its last item.
  const [kept, thief, ...rest] = await vi.waitUntil(async () => {
    const outcomes = await executor.trySlice(slice, { stop: new Stop() });
    return outcomes[8] && outcomes;
  }, 20_000);
  expect([kept.result, thief, rest[0].result]).toEqual(['"kept"', undefined, '"d41d8cd98f00b204e9800998ecf8427e"']);
  expect(rest.at(-1).cpuMs).toBeGreaterThan(2);
});

describe.for([
  ["an agent's", (body) => ({ profile: "agent", code: `export default async function (params) {\n${body}\n}` })],
  ["fresh contexts'", (body) => ({ code: `await 0;\n${body}` })],
])("%s slice", ([kind, requestOf]) => {
  const trySlice = (name, body, hooks) => {
    const items = NUMBERS.map((n) => JSON.stringify({ params: { n } }));
    const slice = load({ ...requestOf(body), tenant: `${kind} ${name}`, apis: { any: { url: "http://127.0.0.1:1" } } });
    return executor.trySlice({ ...slice, items }, { stop: new Stop(), ...hooks });
  };
  /** On a busy machine, a slice may run out of time before its last item. */
  const tryAll = (name, body) =>
    vi.waitUntil(async () => {
      const outcomes = await trySlice(name, body);
      return outcomes.length === NUMBERS.length && outcomes;
    }, 20_000);

  test("may await and fail, and what a run leaves behind never reaches the next", async () => {
    const outcomes = await tryAll(
      "leaves",
      `void (async () => { for (let turn = 0; turn < 200; turn++) { await 0; if (turn > 50) console.log("late") } })();
      if (params.n === 5) throw new Error("mine");
      if (params.n === 7) void Promise.reject(new Error("stray"));
      console.log(await Promise.resolve(params.n));
      Reflect.set(Math, "count", (Math.count ?? 0) + 1);
      return [Buffer.from([params.n]).toString("hex"), Math.count > 1]`,
    );
    const stdoutOf = (n) => `${n}\n${n === 7 ? "ERROR: Unhandled rejection: Error: stray\n" : ""}`;
    expect(outcomes).toMatchObject(
      NUMBERS.map((n) => (n === 5 ? undefined : { result: `["0${n}",false]`, stdout: stdoutOf(n) })),
    );
  });

  test.for([
    ["calls an API", "await apis.execute('any', {})"],
    ["calls an API and does not wait", "void apis.execute('any', {})"],
    ["waits for a slow call", "await crypto.subtle.digest('SHA-256', Buffer.from('a'))"],
    ["waits for ever", "await new Promise(() => {})"],
    ["runs away", "for (;;)"],
  ])("ends with no effect at a run that %s, and its like are then not tried", async ([name, misdeed]) => {
    const beforeCallOut = vi.fn();
    const body = `if (params.n === 1) ${misdeed}; return 1`;
    expect(await trySlice(name, body, { beforeCallOut })).toMatchObject([{ result: "1" }, undefined]);
    expect(beforeCallOut).not.toHaveBeenCalled();
    expect(await trySlice(name, body)).toEqual([]);
    const alone = await execute({ ...requestOf(body), tenant: `${kind} ${name}`, params: { n: 0 } });
    expect([alone.result, sliceSize(alone)]).toEqual(["1", 1]);
  });

  test("ends when it is stopped", async () => {
    const stop = new Stop();
    const trying = trySlice("stopped", "for (;;);", { stop });
    await vi.waitUntil(() => sliceSizes().length > 0, { interval: 1 });
    stop.request({ code: "cancelled", message: "Cancelled." });
    expect((await trying).filter(Boolean)).toEqual([]);
    expect((await trying).length).toBeLessThan(2);
  });

  test.for([
    ["return Buffer.from('a').length", true],
    ["await crypto.subtle.digest('SHA-256', Buffer.from('a'))", false],
    ["throw 1", false],
  ])("after %s, whether the like could be in one is %s", async ([body, expected]) => {
    expect((await execute(requestOf(body))).onlyComputed).toBe(expected);
  });
});

test("the quicker a run and the longer its wait, the more make a slice", () => {
  const run = { onlyComputed: true, reused: true, cpuMs: 0.1 };
  const sizes = [run, { ...run, cpuMs: 0.5 }, { ...run, reused: false }, { ...run, cpuMs: 2 }].map((it) =>
    sliceSize(it),
  );
  expect([...sizes, sliceSize({ ...run, reused: false }, 40)]).toEqual([32, 8, 8, 1, 20]);
});

test("a run that fails keeps no other run of its program out of the reused context", async ({ task }) => {
  const tenant = task.name;
  await vi.waitUntil(
    async () => (await execute(request(0, { tenant }))).reused && (await execute(request(0, { tenant }))).reused,
  );
  await execute(request(0, { tenant, params: { does: "throw" } }));
  expect((await execute(request(1, { tenant }))).reused).toBe(true);
});
