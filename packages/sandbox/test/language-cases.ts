// What functions see, under any provider.
import { type Case, containing, failsWith, gives, python } from "./harness.ts";

const awkward = '5" \'\'\' """\n\\n {x} %s {_fnq0.r0} 😀';
const given = { blocks: { a: { n: 2, s: awkward, v: [true, null], name: "Ada" } }, env: { KEY: "sk-live-12345678" } };
const py = (...lines: string[]): Case[1] => python(lines.join("\n"), given);
const js = (...lines: string[]): Case[1] => ({ code: lines.join("\n"), ...given });
const unfit = (message: string): Case[2] => failsWith("result_not_serializable", { message: containing(message) });

const DROPPED = { warnings: [{ code: "work_dropped" }], stdout: "" };
const pool = (method: string): string => `multiprocessing.get_context('${method}').Pool(2) as pool:`;

const SPAWN_CASES = ["spawn", "forkserver"].flatMap((method): Case[] => [
  [
    `${method} starts new interpreters, which have the definitions and the references`,
    py(
      "import dataclasses, multiprocessing, threading",
      "lock = threading.Lock()",
      "@dataclasses.dataclass",
      "class Point: x: int",
      "def scale(n):",
      "    with lock: return Point(n * <a.n>)",
      "if __name__ == '__main__':",
      `    with lock, ${pool(method)} return pool.map(scale, [1, 2])`,
    ),
    gives([{ x: 2 }, { x: 4 }], { stdout: "" }),
  ],
  [
    `${method} without a guard does not repeat the function`,
    py(
      "import multiprocessing",
      "print('once')",
      "def twice(n): return 2 * n",
      `with ${pool(method)} return pool.map(twice, [1])`,
    ),
    gives([2], { stdout: "once\n" }),
  ],
  [
    `${method} as the start method of an executor`,
    py(
      "import concurrent.futures as futures, multiprocessing",
      `multiprocessing.set_start_method('${method}')`,
      "def greet(name): print('hi', name)",
      "if __name__ == '__main__':",
      "    with futures.ProcessPoolExecutor(1) as pool: pool.submit(greet, '<a.name>').result()",
    ),
    gives(null, { stdout: "hi Ada\n" }),
  ],
  [
    `${method} says why a child lacks a definition`,
    py(
      "import multiprocessing, os",
      "os.mkdir('once')",
      "def work(n): return n",
      "if __name__ == '__main__':",
      `    with ${pool(method)} pool.map(work, [1])`,
    ),
    failsWith("runtime_error", { message: containing(/'work'.*FileExistsError/) }),
  ],
]);

export const PYTHON_CASES: Case[] = [
  [
    "references in code",
    py("return [<a.s>, <a.v.1>, <a.v.length>, <a.v[7]>, <a.n.x>, 1<<a.n>]"),
    gives([awkward, null, 2, null, null, true]),
  ],
  [
    "references in each kind of literal",
    py(
      String.raw`return ['{<a.s>}\N{DIGIT ONE}' "!", r'\d{2}<a.v>', b'k=' b'{{KEY}}' == b'k=sk-live-12345678',`,
      `  f"{<a.n>:>3}{'<a.name>'} {{KEY}} {{other}} {1:{<a.n>}}", """<a>\n<a.name>"""]`,
    ),
    gives([`{${awkward}}1!`, "\\d{2}[true,null]", true, "  2Ada sk-live-12345678 {other}  1", "<a>\nAda"]),
  ],
  ["references in match", py("match <a.n>:", "    case <a.name>: return 0", "    case <a.n>: return 1"), gives(1)],
  ["an unknown reference", py("x = 1", "return <b.n>"), failsWith("unknown_reference", { line: 2, column: 8 })],
  [
    "await",
    py("import asyncio", "asyncio.create_task(asyncio.sleep(99))", "return await asyncio.sleep(0, 1)"),
    gives(1),
  ],
  [
    "all that a script can do",
    py(
      "from __future__ import annotations",
      "from math import *",
      "import dataclasses, inspect, pickle",
      "count: Undefined = 0",
      "@dataclasses.dataclass",
      "class Point:",
      "    x: int",
      "def bump():",
      "    global count",
      "    count += 1",
      "bump()",
      "exec('made = floor(pi)')",
      "if __name__ == '__main__':",
      "    return [count, made, pickle.loads(pickle.dumps(Point(4))), 'bump' in dir(), inspect.getsource(bump)[:8]]",
    ),
    gives([1, 3, { x: 4 }, true, "def bump"]),
  ],
  [
    "nonlocal, as in a function",
    py("n = 0", "def up():", "    nonlocal n", "    n += 1", "up()", "return n"),
    gives(1),
  ],
  ["a return passes no handler", py("try:", "    return 1", "except BaseException:", "    return 2"), gives(1)],
  ["an indented body", py("    x = 1", "    return x"), gives(1)],
  [
    "processes and threads",
    py(
      "import concurrent.futures as futures, multiprocessing, subprocess, sys",
      "def square(n): return n * n",
      "with multiprocessing.Pool(2) as pool, futures.ThreadPoolExecutor(20) as threads:",
      "    subprocess.run([sys.executable, '-c', 'print(7)'])",
      "    return [pool.map(square, [2, 3]), sum(threads.map(square, range(4)))]",
    ),
    gives([[4, 9], 14], { stdout: "7\n" }),
  ],
  ...SPAWN_CASES,
  ["a coroutine that is never awaited", py("async def main(): pass", "main()"), gives(null, DROPPED)],
  [
    "a coroutine that is never awaited, beside a result",
    py("async def main(): pass", "main()", "return 1"),
    gives(1, { stdout: containing("'main' was never awaited") }),
  ],
  [
    "a task that is left behind",
    py("import asyncio", "asyncio.create_task(asyncio.sleep(9))", "await asyncio.sleep(0)"),
    gives(null, DROPPED),
  ],
  ["a thread that is left behind", py("import threading", "threading.Timer(9, print).start()"), gives(null, DROPPED)],
  [
    "a warning does not show the guest's files",
    py("import warnings", "warnings.warn('old', stacklevel=2)"),
    gives(null, { stdout: "UserWarning: old\n" }),
  ],
  [
    "a fork gives no verdict",
    py("import os", "if os.fork() == 0: return 'child'", "os.wait()", "return 'parent'"),
    gives("parent"),
  ],
  ["sys.exit(0)", py("import sys", "sys.exit(0)"), gives(null)],
  [
    "sys.exit(2)",
    py("import sys", "sys.exit(2)"),
    failsWith("runtime_error", { message: containing("status 2"), line: 2 }),
  ],
  [
    "a signal",
    py("import os", "os.kill(os.getpid(), 15)"),
    failsWith("runtime_error", { message: containing("signal 15") }),
  ],
  ["no stdin", py("input()"), failsWith("runtime_error", { name: "EOFError" })],
  ["the clock is UTC", py("import time", "return time.strftime('%z')"), gives("+0000")],
  [
    "values beyond JSON",
    py(
      "import collections, datetime as d, decimal, enum, uuid",
      "return [{d.date(2026, 1, 2): float('inf'), 1: {2}}, d.datetime(2026, 1, 2, 3), decimal.Decimal('1.10'),",
      "  enum.Enum('E', 'a').a, uuid.UUID(int=0).hex[:2], collections.deque([(1,)]), range(2), '\\ud800']",
    ),
    gives([{ "2026-01-02": null, 1: [2] }, "2026-01-02T03:00:00", "1.10", 1, "00", [[1]], [0, 1], "\ud800"]),
  ],
  ["bytes", py("return {'files': [1, {'a b': b''}]}"), unfit('result.files[1]["a b"] is of type bytes')],
  ["a cycle", py("x = {}", "x['self'] = [x]", "return x"), unfit("result.self[0] is a circular reference")],
  ...[
    "1: 0, '1'",
    "True: 0, 'true'",
    "False: 0, 'false'",
    "-0.5: 0, '-0.5'",
    "None: 0, 'null'",
    "1e100: 0, '1e+100'",
    "Path('a'): 0, 'a'",
  ].map((keys): Case => [
    `keys that collide: ${keys}`,
    py("from pathlib import Path", `return {'counts': {${keys}: 1}}`),
    unfit("result.counts has two keys that both become"),
  ]),
  ["keys that do not collide", py(`return [{1: '1":', 2: 0}, {'1': 0}]`), gives([{ 1: '1":', 2: 0 }, { 1: 0 }])],
  [
    "exceptions, patterns and headers",
    py(
      "import http.client, io, re",
      "error = KeyError('k')",
      "error.status, error.__cause__ = 404, OSError('o')",
      String.raw`return [error, re.compile('a+'), http.client.parse_headers(io.BytesIO(b'A: 1\nB: 2\nb: 3\n\n'))]`,
    ),
    gives([
      { name: "KeyError", message: "'k'", status: 404, cause: { name: "OSError", message: "o" } },
      "a+",
      { a: "1", b: ["2", "3"] },
    ]),
  ],
  [
    "a coroutine as the result",
    py("async def main(): pass", "return main()"),
    failsWith("result_not_serializable", { message: containing(/coroutine.*await/) }, { stdout: "" }),
  ],
  ["an iterator", py("return {'a': map(str, [1])}"), unfit("result.a is of type map, so it cannot be JSON. Collect")],
  [
    "an exception's fields and causes",
    py(
      "class Refused(Exception): pass",
      "error = Refused('outer')",
      "vars(error).update(text='x' * 10**6, many=range(10**5), reply={'raw': b'', 1: 2**64}, status=429, _own=1)",
      "try:",
      "    try: int('x')",
      "    except ValueError: {}['k']",
      "except KeyError as cause: raise error from cause",
    ),
    failsWith("runtime_error", {
      data: {
        text: "[a string of 1000000 characters]",
        reply: { raw: "[bytes]", 1: "18446744073709551616" },
        status: 429,
      },
      cause: { name: "KeyError", message: "'k'", cause: { name: "ValueError" } },
    }),
  ],
  ["a tuple as a key", py("return {(1, 2): 3}"), unfit("result has a key of type tuple")],
  ["deep nesting", py("x = []", "for _ in range(600): x = [x]", "return x"), unfit("MAX_JSON_DEPTH")],
  ["endless nesting", py("x = []", "for _ in range(20000): x = [x]", "return x"), unfit("MAX_JSON_DEPTH")],
  ["a result just too large", py("return 'é' * 1_100_000"), failsWith("result_too_large")],
  ["a result far too large", py("return 'x' * 20_000_000"), failsWith("result_too_large")],
  [
    "large inputs and results",
    python("return params['s']", { params: { s: "é\n".repeat(400_000) } }),
    gives("é\n".repeat(400_000)),
  ],
  [
    "too much printed",
    py("print('x' * 300_000)", "return 1"),
    gives(1, { stdout: containing(/^x{10000}\n\[stdout truncated/) }),
  ],
  ["printing cannot forge a result", py("print('done\\n\\n9\\nresult 1 9')", "return 1"), gives(1)],
  [
    "a forged result must still be JSON",
    py("import os", `os.write(3, b'done\\n\\n1,"status":"x"\\n')`, "import time; time.sleep(9)"),
    failsWith("runtime_error", { message: containing("garbled") }),
  ],
  [
    "a forged error must be the code's own",
    py("import os", `os.write(3, b'done\\n{"code":"worker_lost","message":""}\\n\\n')`, "import time; time.sleep(9)"),
    failsWith("runtime_error", { message: containing("garbled") }),
  ],
  [
    "a traceback",
    py("import json", "def read(text):", "    return json.loads(text)", "print({{KEY}})", "read('<a.name>')"),
    failsWith(
      "runtime_error",
      {
        name: "JSONDecodeError",
        line: 3,
        stack: containing(
          /^Traceback.*\n  File "function.py", line 5, in <module>\n    read\('<a.name>'\)\n.*line 3, in read\n.*\nJSONDecodeError: /,
        ),
      },
      { stdout: "***\n" },
    ),
  ],
  [
    "a syntax error's place",
    py("x = 1\r", "y = ['😀', <a.name>, ?]"),
    failsWith("syntax_error", { line: 2, column: 22 }),
  ],
  ["a top-level yield", py("x = 1", "yield x"), failsWith("syntax_error", { line: 2 })],
  ["endless recursion", py("def f(): f()", "f()"), failsWith("runtime_error", { name: "RecursionError", line: 1 })],
  [
    "a missing module",
    py("import not_here"),
    failsWith("runtime_error", { message: containing(/not_here.*`packages`/) }),
  ],
];

export const JAVASCRIPT_CASES: Case[] = [
  [
    "imports, references and the console",
    js(
      "import { basename } from 'node:path';",
      "console.warn('%d of', <a.n>, { s: '{{KEY}}' });",
      "return [basename('/a/b'), require('os').EOL, new Map([[1, <a.s>]]), 2n]",
    ),
    gives(["b", "\n", { 1: awkward }, "2"], { stdout: 'WARN: 2 of {"s":"***"}\n' }),
  ],
  ["work that is dropped", js("require('os'); setTimeout(() => {}, 50)"), gives(undefined, DROPPED)],
  ["no result", js("require('os')"), gives(undefined)],
  [
    "a file of its own",
    js(
      "require('fs').writeFileSync('a.json', '[1]');",
      "return [require('./a.json'), (await import('./a.json')).default]",
    ),
    gives([[1], [1]]),
  ],
  [
    "an error's place",
    js("import 'fs';", "", "<a.v>[1].x"),
    failsWith("runtime_error", { name: "TypeError", line: 3, column: 10 }),
  ],
  ["a cycle", js("require('os'); const o = {}; o.o = o; return o"), unfit("result.o is a circular reference")],
  [
    "a missing import",
    js("", "import x from 'not-here'"),
    failsWith("runtime_error", { line: 2, message: containing(/not-here.*`packages`/) }),
  ],
  [
    "a missing require",
    js("", "require('not-here')"),
    failsWith("runtime_error", { line: 2, message: containing(/not-here.*`packages`/) }),
  ],
  [
    "a stray rejection",
    js("require('os'); Promise.reject(new Error('late')); return 1"),
    gives(1, { stdout: "ERROR: Unhandled rejection: Error: late\n" }),
  ],
  [
    "an error in a timer",
    js("require('os');", "setTimeout(() => null.x); await new Promise(() => {})"),
    failsWith("runtime_error", { line: 2 }),
  ],
  [
    "timers are dropped",
    js("require('os'); setInterval(() => console.log('late')); return 1"),
    gives(1, { stdout: "" }),
  ],
  [
    "process.exit",
    js("require('os'); process.exit(4)"),
    failsWith("runtime_error", { message: containing("status 4") }),
  ],
  [
    "much output, then a result",
    js("require('os'); process.stdout.write('x'.repeat(300000)); return 1"),
    gives(1, { stdout: containing("truncated") }),
  ],
];
