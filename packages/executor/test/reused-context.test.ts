// A run must come out the same whether or not it was tried in a reused context.
import { readFileSync } from "node:fs";
import vm from "node:vm";
import { distFile } from "@fnq/assets";
import * as fc from "fast-check";
import { expect, test, vi } from "vitest";
import { builtInCalls, pokingPrograms } from "./generated-programs.ts";
import { useHarness } from "./harness.ts";
import { TOOL_CASES } from "./tool-cases.ts";
import { WORKFLOW_CASES } from "./workflow-cases.ts";

const { executor, run } = useHarness();
const execute = vi.spyOn(executor, "execute");
const wasReused = async () => (await execute.mock.results.at(-1).value).reused === true;
let strangers = 0;

/** Runs a request for a frequent tenant and for a new one, and says whether the first kept its reused context. */
async function expectSameInBoth(request) {
  // The strangers fill the pool, which must not keep a frequent tenant from earning its context.
  // Its first run there pays for the freeze, and the second shows that it has credit again.
  for (let tries = 0, inARow = 0; inARow < 2; tries++) {
    expect(tries).toBeLessThan(100);
    await run({ code: "", tenant: "frequent" });
    inARow = (await wasReused()) ? inARow + 1 : 0;
  }
  const tried = await run({ ...request, tenant: "frequent" });
  const reused = await wasReused();
  const fresh = await run({ ...request, tenant: `stranger ${++strangers}` });
  expect(await wasReused()).toBe(false);
  expect({ ...tried, timings: fresh.timings }).toEqual(fresh);
  return reused;
}

test.each([...WORKFLOW_CASES, ...TOOL_CASES])("the same in both: %s", async (_, request) => {
  await expectSameInBoth(request);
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
])("is reused: %s", async (code) => {
  expect(await expectSameInBoth({ code, blocks: { b: { list: [1] } } })).toBe(true);
});

test.each([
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
])("is not reused: %s", async (code) => {
  expect(await expectSameInBoth({ code, params: { key: "__proto__", is: "is" } })).toBe(false);
});

test.each([
  ["poke at built-ins", pokingPrograms],
  ["call built-ins", builtInCalls],
])("generated programs that %s come out the same in both", { timeout: 3_600_000 }, async (_, programs) => {
  let reused = 0;
  const property = fc.asyncProperty(programs, async (code) => {
    reused += await expectSameInBoth({ code });
  });
  const numRuns = Number(process.env.GENERATED_PROGRAMS ?? 600);
  await fc.assert(property, { seed: 8, numRuns });
  expect(reused).toBeGreaterThan(numRuns / 6);
});

// From outside, as the context forbids the reflection that this needs.
test("nothing that can be reached in a reused context can be changed", () => {
  const context = vm.createContext(vm.constants.DONT_CONTEXTIFY);
  vm.runInContext(readFileSync(distFile("isolate-guest.js"), "utf8"), context)("connect", "reused");
  const made = `[this, function* () {}, async function () {}, async function* () {}, [].values(), [].values().drop(0), new Map().keys(),
    new Set().keys(), ""[Symbol.iterator](), "".matchAll(/./g), Iterator.from({ next() {} }), new Intl.Locale("en"), (async () => {})()]`;
  const [global, ...instances] = vm.runInContext(made, context);
  const found = new Set([global, ...instances.map(Object.getPrototypeOf)]);
  for (const object of found) {
    const members = Reflect.ownKeys(object).flatMap((name) =>
      Object.values(Object.getOwnPropertyDescriptor(object, name)),
    );
    for (const member of [Object.getPrototypeOf(object), ...members]) if (Object(member) === member) found.add(member);
  }
  expect(found.size).toBeGreaterThan(500);
  expect([...found].filter((object) => !Object.isFrozen(object))).toEqual([]);
});
