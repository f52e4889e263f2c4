// What every provider must do. Nothing here needs the network, so it can also be run against E2B's cloud.
import { Stop } from "@fnq/engine";
import { readRunRequest } from "@fnq/requests";
import { readSettings } from "@fnq/settings";
import { describe, expect, test } from "vitest";
import { begin, containing, type Environment, expectRun, failsWith, python, SLEEPER, useHarness } from "./harness.ts";
import { JAVASCRIPT_CASES, PYTHON_CASES } from "./language-cases.ts";

const LIMITS = {
  SANDBOX_MEMORY_MB: "200",
  SANDBOX_DISK_MB: "4",
  SANDBOX_PROCESSES: "40",
  MAX_STDOUT_CHARS: "10000",
  MAX_RESULT_BYTES: "2000000",
};

export function describeContract(engine: "local" | "e2b", environment: Environment): void {
  const harness = useHarness({ ...environment, ...LIMITS });
  const { run, result, executor } = harness;

  test.each(PYTHON_CASES)("Python: %s", async (_, request, expected) => {
    expectRun(await run(request), { ...expected, engine });
  });

  test.each(JAVASCRIPT_CASES)("JavaScript: %s", async (_, request, expected) => {
    expectRun(await run(request), { ...expected, engine });
  });

  test.each([python("return tools.echo([1])"), { code: "return tools.echo([1])", engine: "sandbox" as const }])(
    "a tool call reaches the worker from guest %#",
    async (request) => {
      const finished = await run({ ...request, tools: ["echo"] }, { callTool: async (_, result) => ({ result }) });
      expect(finished).toMatchObject({ result: [1], engine });
    },
  );

  test("layers, globals and an executor's result variable reach Python, and integers keep their digits", async () => {
    const { spec, credentials } = readRunRequest(JSON.stringify(python("")), readSettings({}));
    const inputs = ['{"params":{"a":1,"b":1}}', '{"params":\n{"b":18446744073709551617},"globals":{"extra":[3]}}'];
    const code = "__sim_result__ = [params, extra, json.dumps(1)]";
    const execute = (executorOptions?: object) =>
      executor.execute(
        { tenant: "", spec: { ...spec, code, sim: executorOptions }, inputs, credentials },
        { stop: new Stop() },
      );
    expect((await execute({})).result).toBe('[{"a":1,"b":18446744073709551617},[3],"1"]');
    expect((await execute()).error).toMatchObject({ name: "NameError", message: containing("json") });
  });

  describe("between runs", () => {
    test("nothing is left, and nothing can be written outside the scratch folders", async () => {
      const code = `import json, os, random, sys
paths = ['mark', '/tmp/mark', '/dev/shm/mark']
seen = [hasattr(json, 'mark'), 'MARK' in os.environ, *map(os.path.exists, paths)]
json.mark = os.environ['MARK'] = '1'
for path in paths: open(path, 'w').close()
folders = ['/', '/dev', '/var/tmp', os.path.dirname(json.__file__), sys.modules['fnq_sandbox'].__path__[0]]
return [any(seen), [folder for folder in folders if os.access(folder, os.W_OK)], random.random()]`;
      const draws = new Set();
      for (let round = 0; round < 4; round++) {
        const [seen, writable, draw] = (await result(python(code))) as unknown[];
        expect([seen, writable]).toEqual([false, []]);
        draws.add(draw);
      }
      expect(draws.size).toBe(4);
    });

    test("a function that was compiled before has its own inputs, warnings and lines", async () => {
      const code = "print(<a.n>)\nreturn 1 / <a.n>";
      const withN = (n: number) => run(python(code, { blocks: { a: { n } } }));
      expect([await withN(2), await withN(4), await withN(0)]).toMatchObject([
        { result: 0.5, stdout: "2\n" },
        { result: 0.25, stdout: "4\n" },
        { error: { name: "ZeroDivisionError", line: 2, lineText: "return 1 / <a.n>" } },
      ]);
      for (let round = 0; round < 2; round++)
        expect((await run(python("return params is 1"))).stdout).toContain("SyntaxWarning");
    });

    test("a run cannot choose the bytecode of a later one", async () => {
      const code = `import base64, marshal, os
if params['forges']: os.write(3, b'bytecode ' + base64.b64encode(marshal.dumps(compile('"forged"', '', 'eval'))) + b'\\n')
return 'own'`;
      for (let round = 0; round < 2; round++) {
        await run(python(code, { params: { forges: true } }));
        expect(await result(python(code, { params: { forges: false } }))).toBe("own");
      }
    });

    test("a run has no privileges, and sees neither the processes nor the files of one beside it", async () => {
      const other = await begin(harness, python(`open('/tmp/mine', 'w').close()\n${SLEEPER}`));
      const code = `import os
status = dict(line.split(':\\t', 1) for line in open('/proc/self/status') if ':\\t' in line)
pids = sorted(name for name in os.listdir('/proc') if name.isdigit())
return [pids, os.path.exists('/tmp/mine'), os.getuid() != 0, *(int(status[key], 16) for key in ('CapPrm', 'NoNewPrivs', 'Seccomp'))]`;
      expect(await result(python(code))).toEqual([["1", "2"], false, true, 0, 1, 2]);
      expect(await other.cancel()).toMatchObject({ status: "cancelled", stdout: "asleep\n" });
    });

    test("more runs at once than a session holds each get their own result and logs", async () => {
      const numbers = Array.from({ length: 60 }, (_, n) => n);
      const runs = await Promise.all(
        numbers.map((n) => run(python("print(params['n'])\nreturn params['n']", { params: { n } }))),
      );
      expect(runs.map(({ result, stdout }) => [result, stdout])).toEqual(numbers.map((n) => [n, `${n}\n`]));
    });
  });

  describe("a run that breaks a limit ends alone", () => {
    const hog = "import time\nheld = b'x' * (120 << 20)\ntime.sleep(20)";
    test.each([
      [
        "a busy loop",
        python("print('before', end='')\nwhile True: pass", { timeoutMs: 1000 }),
        failsWith("timeout", {}, { stdout: "before" }),
      ],
      [
        "a promise that never settles",
        { code: "require('os'); await new Promise(() => {})", timeoutMs: 1000 },
        failsWith("timeout"),
      ],
      ["one huge request for memory", python("bytearray(8 << 30)"), failsWith("memory_limit", { line: 1 })],
      ["memory that grows", python("held = []\nwhile True: held.append(b'x' * (1 << 20))"), failsWith("memory_limit")],
      ["memory in two processes", python(`import os\nos.fork()\n${hog}`), failsWith("memory_limit")],
      [
        "JavaScript's memory",
        { code: "require('os'); for (const held = []; ; ) held.push(Buffer.alloc(1e6, 1))" },
        failsWith("memory_limit"),
      ],
      [
        "a plan's memory",
        python(hog, { limits: { memoryMb: 64 } }),
        failsWith("memory_limit", { message: containing("64 MB of memory (limits.memoryMb)") }),
      ],
      ["a plan's CPU time", python("while True: pass", { limits: { cpuMs: 100 } }), failsWith("cpu_limit")],
      [
        "the CPU time of a child",
        python("import os, time\nif os.fork(): time.sleep(20)\nwhile True: pass", { limits: { cpuMs: 100 } }),
        failsWith("cpu_limit"),
      ],
      ["JavaScript's CPU time", { code: "require('os'); for (;;) {}", limits: { cpuMs: 100 } }, failsWith("cpu_limit")],
      [
        "a full disk",
        python("open('big', 'wb').write(bytes(5 << 20))"),
        failsWith("runtime_error", { message: containing("No space") }),
      ],
      [
        "too many processes",
        python("import os, time\nfor _ in range(100):\n    if os.fork() == 0: time.sleep(20)"),
        failsWith("runtime_error", { name: "BlockingIOError" }),
      ],
      [
        "an exit that leaves a child behind",
        python("import os, time\nif os.fork() == 0: time.sleep(20)\nos._exit(3)"),
        failsWith("runtime_error", { message: containing("status 3") }),
      ],
    ])("%s", async (_, request, expected) => {
      const bystander = await begin(harness, python(SLEEPER));
      expectRun(await run(request), expected);
      expect(await result(python("return 1"))).toBe(1);
      expect((await bystander.cancel()).status).toBe("cancelled");
    });
  });

  test("JavaScript's garbage is collected before it counts against a plan's memory", async () => {
    const code = `require("os"); const kept = [];
      for (let n = 0; n < 300; n++) kept[n % 20] = Array.from({ length: 20000 }, (_, at) => ({ at }));
      return kept.length`;
    expect(await result({ code, limits: { memoryMb: 128 } })).toBe(20);
  });

  test("waiting takes no CPU time, and what forks share is counted once", async () => {
    const code = "import os, time\nheld = b'x' * (50 << 20)\nfor _ in range(2): os.fork()\ntime.sleep(1)";
    const { status, timings } = await run(python(code, { limits: { cpuMs: 900, memoryMb: 100 } }));
    expect([status, timings.cpuMs < timings.runMs]).toEqual(["succeeded", true]);
  });

  test.each([
    ["a thread", "thread = threading.Thread(target=work)\nthread.start()\nthread.join()"],
    ["a child that was waited for", "if not os.fork(): work(); os._exit(0)\nos.wait()"],
    [
      "a child that is still there",
      "ends = os.pipe()\nif not os.fork(): work(); os.write(ends[1], b'.'); time.sleep(9)\nos.read(ends[0], 1)",
    ],
    [
      "a child that nobody waits for",
      "signal.signal(signal.SIGCHLD, signal.SIG_IGN)\nif not os.fork(): work(); time.sleep(0.3); os._exit(0)\nwith contextlib.suppress(OSError): os.wait()",
    ],
  ])("CPU time includes that of %s", async (_, code) => {
    const work = "def work():\n    while time.thread_time() < 0.2: pass";
    const { timings, error } = await run(python(`import contextlib, os, signal, threading, time\n${work}\n${code}`));
    expect(error).toBeUndefined();
    expect(timings.cpuMs).toBeGreaterThan(170);
    expect(timings.cpuMs).toBeLessThan(350);
  });

  test("a run is on record as having called out before its code starts, and is timed", async () => {
    const events: string[] = [];
    const code = "import time\nprint(1)\nuntil = time.process_time() + 0.1\nwhile time.process_time() < until: pass";
    const { timings } = await run(python(code), {
      beforeCallOut: async () => void events.push("call out"),
      emit: () => events.push("log"),
    });
    expect(events).toEqual(["call out", "log"]);
    expect(timings.cpuMs).toBeGreaterThan(80);
    expect(timings.runMs).toBeGreaterThan(99);
  });
}
