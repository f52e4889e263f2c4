// Programs that look for a sign that their context is frozen, or that they run as strict code.
import vm from "node:vm";
import { REUSABLE_GLOBALS } from "@fnq/engine";
import * as fc from "fast-check";

const PREAMBLE = `const seen = [], o = {}, a = [1], k = "__proto__", own = "call" + "er", g = function () {};
function f() {} class C {} const spy = () => (Math.mine = 1);`;
const FINDINGS = "return [seen, Math.mine, Error.stackTraceLimit, Object.keys(console).length, Object.keys(f), a, o]";

const oneOf = (words) => fc.constantFrom(...words.trim().split(/\s+/));
const value = oneOf(`1 "s" null o a f g C k own params Math Object Array JSON RegExp Error Intl Symbol console /x/ this
  (function*(){}) (function(){}) ({m(){}}).m new(Error) new(Map) a.values() o[k]`);
const key = fc.oneof(
  oneOf(`x then length name constructor prototype __proto__ toString valueOf stack $1 input max keys freeze isSealed
    call hasOwnProperty stackTraceLimit prepareStackTrace`).map((name) => JSON.stringify(name)),
  oneOf(`own "argu"+"ments"`),
);
const place = fc
  .tuple(value, fc.array(key, { minLength: 1, maxLength: 3 }))
  .map(([root, keys]) => `(${root})${keys.map((name) => `[${name}]`).join("")}`);
const operand = fc.oneof(value, place);

const { statement } = fc.letrec((tie) => ({
  statement: fc.oneof(
    { maxDepth: 2 },
    fc
      .tuple(fc.constantFrom("typeof", "!", "Object.keys", "Object.isFrozen", "'' +", "JSON.stringify"), operand)
      .map(([op, x]) => `seen.push(${op}(${x}));`),
    operand.map((x) => `console.log(${x});`),
    fc.tuple(operand, operand).map(([x, y]) => `seen.push(${x} === ${y});`),
    fc.tuple(key, value).map(([name, x]) => `seen.push(${name} in Object(${x}), Object.hasOwn(${x}, ${name}));`),
    fc.tuple(place, operand).map(([x, y]) => `${x} = ${y};`),
    fc.tuple(place, operand).map(([x, y]) => `seen.push(typeof ${x}?.(${y}));`),
    place.map((x) => `seen.push(delete ${x});`),
    fc
      .tuple(oneOf("freeze assign setPrototypeOf"), operand, operand)
      .map(([name, x, y]) => `Object.${name}(${x}, ${y});`),
    tie("statement").map((body) => `try { ${body} } catch (error) { seen.push(error.name); }`),
    fc.tuple(tie("statement"), value).map(([body, x]) => `[1].forEach(function () { ${body} }, ${x});`),
    fc
      .tuple(oneOf("log count time assert"), tie("statement"))
      .map(
        ([name, body]) =>
          `console.${name}({ ${name === "log" || name === "assert" ? "toJSON" : "toString"}: () => { ${body} } });`,
      ),
  ),
}));

const program = (body) => `${PREAMBLE}\n${body}\n${FINDINGS}`;

export const pokingPrograms = fc
  .array(statement, { minLength: 1, maxLength: 3 })
  .map((statements) => program(statements.join("\n")));

/** Each method that a global or an instance of one has, with a receiver that suits it. */
function builtInMethods() {
  const instances = `o a f "s" (1) 1n /s/g Symbol() new(Error) new(Date)(0) new(Map)([[1,2]]) new(Set)(a) new(WeakMap)
    a.values().drop(0) (function*(){})() new(Intl.NumberFormat) new(Intl.Collator) new(Intl.ListFormat) new(Intl.Locale)("en")`;
  const context = vm.createContext();
  vm.runInContext(PREAMBLE, context);
  const owners = [...REUSABLE_GLOBALS.filter((name) => /^[A-Z]/.test(name)), ...instances.split(/\s+/)];
  return owners.flatMap((owner) => {
    const object = vm.runInContext(owner, context);
    const isInstance = !REUSABLE_GLOBALS.includes(owner);
    const names = [];
    for (let at = Object(object); at; at = isInstance ? Object.getPrototypeOf(at) : null) {
      if (owner !== "o" && !Object.getPrototypeOf(at)) break;
      for (const [name, { value: member }] of Object.entries(Object.getOwnPropertyDescriptors(at))) {
        if (typeof member === "function" && !["now", "random", "constructor"].includes(name)) names.push(name);
      }
    }
    return names.map((name) => ({ owner, name }));
  });
}

const argument =
  oneOf(`undefined 0 "s" "max" "stackTraceLimit" "[[0],0]" k own o a f g spy Math Error console o[k] a[k] /s/g
  ({value:2}) ({[own]:{value:2}}) [[own,1]] ({toString:spy,valueOf:spy,toJSON:spy}) ()=>Math ()=>a[k] (function(){return(Math)})
  (function(key){this[1]=Error;return(key.length)}) a.values().map(spy)`);

export const builtInCalls = fc
  .tuple(fc.constantFrom(...builtInMethods()), fc.option(argument, { freq: 2 }), fc.array(argument, { maxLength: 3 }))
  .map(([{ owner, name }, receiver, args]) =>
    program(`const owner = ${owner}, got = owner.${name}.call(${[receiver ?? "owner", ...args].join(", ")});
seen.push(typeof got, Object(got) === got ? Object.keys(got) : String(got));`),
  );
