// A run must come out the same whether or not it was tried in a reused context.
import { compile, sourceOf } from "@fnq/compiler";
import * as fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { builtInCalls, pokingPrograms } from "./generated-programs.ts";
import { startHarness, useHarness } from "./harness.ts";
import { TOOL_CASES } from "./tool-cases.ts";
import { WORKFLOW_CASES } from "./workflow-cases.ts";

const { executor, load, run } = useHarness();
const withoutReuse = useHarness({ REUSE_CONTEXTS: "false" });
const execute = vi.spyOn(executor, "execute");
const wasReused = async () => (await execute.mock.results.at(-1).value).reused === true;

/** Code whose syntax rules out a reused context would only compare a fresh one with a fresh one. */
function isTried(request) {
  const { spec, credentials } = load(request);
  return compile(sourceOf(spec, credentials)).program?.reusableSource !== undefined;
}

/** Runs a request with reuse and without, and says what became of it with: "not tried", "fell back" or "reused". */
async function expectSameInBoth(request) {
  if (!isTried(request)) return "not tried";
  // A tenant earns its context by running often. Its first run there pays for the freeze, and the second shows credit.
  for (let tries = 0, inARow = 0; inARow < 2; tries++) {
    expect(tries).toBeLessThan(100);
    await run({ code: "", tenant: "frequent" });
    inARow = (await wasReused()) ? inARow + 1 : 0;
  }
  const tried = await run({ ...request, tenant: "frequent" });
  const kind = (await wasReused()) ? "reused" : "fell back";
  const fresh = await withoutReuse.run(request);
  expect({ ...tried, timings: fresh.timings }).toEqual(fresh);
  return kind;
}

const TRIED_CASES = [...WORKFLOW_CASES, ...TOOL_CASES].filter(([, request]) => isTried(request));
const kinds = [];

test.for(TRIED_CASES)("the same in both: %s", async ([, request], { annotate }) => {
  kinds.push(await expectSameInBoth(request));
  await annotate(kinds.at(-1));
});

test("many of those cases did finish in a reused context", ({ skip }) => {
  skip(kinds.length < TRIED_CASES.length, "they were not all run");
  expect(kinds.filter((kind) => kind === "reused").length).toBeGreaterThan(40);
});

test.each([
  ["true", true],
  ["false", false],
])("with REUSE_CONTEXTS=%s, whether a frequent tenant's context is reused is %s", async (REUSE_CONTEXTS, expected) => {
  const harness = startHarness({ REUSE_CONTEXTS });
  onTestFinished(() => harness.executor.close());
  let isReused = false;
  for (let round = 0; round < 40; round++) isReused ||= (await harness.execute({ code: "return 1" })).reused === true;
  expect(isReused).toBe(expected);
});

test("a tenant earns a reused context although a crowd of others fills the pool", async () => {
  const harness = startHarness({ RUNNER_MEMORY_MB: "256" });
  onTestFinished(() => harness.executor.close());
  for (let index = 0; index < 60; index++) await harness.run({ code: "", tenant: `passing ${index}` });
  for (let tries = 0; !(await harness.execute({ code: "" })).reused; tries++) expect(tries).toBeLessThan(100);
});

test.each([
  "console.log({ a: 1 }); return <b.list>.map((n) => n * 2)",
  "try { return JSON.parse('1') } catch { return 0 }",
  "function twice(n) { return 2 * n } var x = twice(2); return x",
  "return <b.list>.map(function (n) { return n * 2 }).filter(function odd(n) { return n % 2 })",
  "const call = { arguments: 1, caller: 2 }; return call.arguments + call.caller",
  "function Box(n) { this.n = n; return this }\nreturn [new Box(1), new function () { this.n = 2 }]",
  "const o = { Box: Object, make() { let n = 1\nthis.made = new this.Box(n)\nreturn this } }; return o.make().made",
  "function f() {} return [f, function () {}].map((fn) => Object.hasOwn(fn, 'call' + 'er') && fn.name)",
  "function f() { 'use strict'; return function () {} } return [f, f()].map((fn) => Object.hasOwn(fn, 'caller'))",
  "function f() {} function* f() {} return [f, { m() {} }.m, () => {}].map((fn) => Object.hasOwn(fn, 'caller'))",
  "class A { static f = function () {} } return Object.hasOwn(A.f, 'caller')",
  "'use strict'; const f = function () {}; return [f.name, Object.hasOwn(f, 'caller')]",
  "return `arguments` in Object.setPrototypeOf(function () {}, null)",
  "const f = function () {}, __proto__ = function () {}, { name } = function () {}; return [f.name, __proto__.name, name]",
  "#!/usr/bin/env node\nfunction f() {} return f.name",
  "console.log('a'.repeat(2e6)); return [JSON.parse.name, JSON.parse.length, JSON.parse('1')]",
  "#!/usr/bin/env node\n'use strict'; function f() {} return Object.hasOwn(f, 'caller')",
  "function f() { <!-- a comment\n'use strict'; return function () {} } return Object.hasOwn(f(), 'caller')",
  "'<b.list>'; 'use strict'; function f() {} return Object.hasOwn(f, 'caller')",
  "return Object.hasOwn(Object.getPrototypeOf(class extends function () {} {}), 'caller')",
  "return 1 || function () {}\n",
  "// the caller's arguments, then\nreturn 'first this, then that'",
  "class A { #n = 1; self() { return this } n() { return this.#n } } return new A().self().n()",
  "return { n: 1, get() { return this.n } }.get()",
  "return [/(a)(b)/.exec('ab'), 'a-b'.replace(/-/g, '+'), new Intl.NumberFormat('de').format(1234.5), new Date(0)]",
  "return Object.freeze([...new Set([1, 1]).values().map(String)])",
  "const hash = require('crypto').createHash('md5').update('a'); return [hash.copy().digest('hex'), hash.update('b').digest('base64'), String(hash)]",
  "import { createHmac } from 'node:crypto'; return createHmac('sha256', 'key').update('é').digest('hex')",
  "import crypto, * as all from 'crypto'; return [crypto.hash('sha1', 'a'), all.randomUUID().length, Object.keys(all)]",
])("is reused: %s", async (code) => {
  expect(await expectSameInBoth({ code, engine: "isolate", blocks: { b: { list: [1] } } })).toBe("reused");
});

test.for([
  "console.log('once'); const counts = {}; counts[params.key].n = 1; return {}.n",
  "const counts = {}; counts.constructor = 1; return counts",
  "try { Math.mine = 1 } catch { return 'swallowed' } return Math.mine",
  "try { Math.mine = 1 } finally { return Math.mine }",
  "try { null.x } catch { var x = 1 } return x",
  "(async () => { Math.mine = 1 })(); return Math.mine",
  "console.log({ toJSON() { Math.mine = 1; return 2 } })",
  "return Array.fromAsync([1], () => { Math.mine = 1 }).catch(() => 'swallowed')",
  "await { ['th' + 'en'](go) { go(); Math.mine = 1 } }; return Math.mine",
  "const seen = []; return { ['th' + 'en'](go) { go(seen); Math.mine = 1; seen.push(1) } }",
  "for await (const n of [{ ['th' + 'en'](go) { go(); Math.mine = 1 } }]); return Math.mine",
  "function f() {} return delete f['call' + 'er']",
  "function f() { return Object.setPrototypeOf(f, null)['argu' + 'ments'][0] } return f(1)",
  "function f() {} Object.defineProperty(f, 'call' + 'er', { value: 1 }); return 1",
  "let f; f ??= function () {}; return f.name",
  "const [f = function () {}] = []; return f.name",
  "let f; [f = function () {}] = []; return f.name",
  "return ((f = function () {}) => f.name)()",
  "return { f: function () {} }.f.name",
  "function f() { return this.split({ [Symbol.split]: (text) => typeof text }) } return f.call('a')",
  "function f() { this.__defineGetter__('x', () => 1); return this.x } return f.call(1)",
  "function* f(kind = params.kind = typeof this) {} f(); return params.kind",
  "console.time({ toString() { Math.mine = 1 } }); return Math.mine",
  "console.log('%i', class { static get name() { Math.mine = 1 } }); return Math.mine",
  "JSON.parse('[0, 0]', { f(key, value) { if (key === '0') this[1] = Error; return key.length > 1 ? 5 : value } }.f); return Error.stackTraceLimit",
  "let sum = 0; for (let n = 0; n < 2000; n++) [n].forEach(function (x) { sum += x }); return sum",
  "undeclared = 1; return typeof undeclared",
  "'text'.length = 1; Object.freeze(params).key = 1; return params",
  "function f() { return typeof this } return [f(), f.call(1)]",
  "function f() { return this?.Math === Math } return f()",
  "function f(a) { a = 2; return arguments[0] } return f(1)",
  "function f(a) { var arguments; a = 2; return { arguments }.arguments[0] } return f(1)",
  "{ function hoisted() {} } const g = () => typeof hoisted; return g()",
  "return [010, '\\07']",
  "with ({ Math: 1 }) return Math",
  "return [Object.isFrozen(Math), Object[params.is + 'Extensible'](Array.prototype)]",
  "return Object.getOwnPropertyDescriptor(Math, 'max').writable",
  "return Object.getOwnPropertyNames(function () {})",
  "/(x)/.test('x'); return RegExp.$1",
  "return RegExp.lastMatch",
  "return [].map.constructor('return 1')()",
  "return Object.getPrototypeOf((function* () {}).constructor)('return 1')()",
  "return String(() => { try {} catch {} }) + Math.random",
  "try {} catch {} return new Error().stack.split('\\n')[1]",
  "return [typeof Promise, typeof Buffer, typeof globalThis]",
  "return [...new Intl.Segmenter().segment('ab')].length",
  "console.log('once'); for (const end = Date.now() + 400; Date.now() < end; ); return 1",
  "return require('crypto').createHash('md5').digest().toString('hex')",
  "const crypto = require('crypto'); crypto.Hash = 1; return crypto.Hash",
  "Object.getPrototypeOf(require('crypto').createHash('md5')).update = 1; return 1",
  "require('crypto').randomInt(1, (error, n) => console.log(n)); return 1",
  "return require('crypto').pbkdf2Sync('a', 'b', 1, 4, 'sha1').length",
  "return typeof require('crypto').createHash('md5').pipe",
  "try { require('crypto').createHash('none') } catch (error) { return error.message }",
  "return require('path').join('a', 'b')",
])("is not reused: %s", async (code, { annotate }) => {
  const kind = await expectSameInBoth({ code, engine: "isolate", params: { key: "__proto__", is: "is" } });
  await annotate(kind);
  expect(kind).not.toBe("reused");
});

const numRuns = Number(process.env.GENERATED_PROGRAMS ?? 600);
const seed = Number(process.env.GENERATED_PROGRAMS_SEED ?? 8);

test.for([
  ["poke at built-ins", pokingPrograms],
  ["call built-ins", builtInCalls],
])(
  "generated programs that %s come out the same in both",
  { timeout: 3_600_000 },
  async ([, programs], { annotate }) => {
    const counts = { "not tried": 0, "fell back": 0, reused: 0 };
    const property = fc.asyncProperty(programs, async (code) => void counts[await expectSameInBoth({ code })]++);
    await fc.assert(property, { seed, numRuns });
    await annotate(`seed ${seed}: ${JSON.stringify(counts)}`);
    expect(counts.reused).toBeGreaterThan(numRuns / 6);
  },
);
