// Everything that code can get hold of in a reused context, found from outside, as the context forbids reflection.
import { readFileSync } from "node:fs";
import vm from "node:vm";
import { distFile } from "@fnq/assets";
import { expect, test } from "vitest";

/** Values whose prototypes no property leads to. */
const MADE_BY_CODE = {
  Function: "function () {}",
  GeneratorFunction: "function* () {}",
  AsyncFunction: "async function () {}",
  AsyncGeneratorFunction: "async function* () {}",
  ArrayIterator: "[].values()",
  IteratorHelper: "[].values().drop(0)",
  MapIterator: "new Map().keys()",
  SetIterator: "new Set().keys()",
  StringIterator: '""[Symbol.iterator]()',
  RegExpStringIterator: '"".matchAll(/./g)',
  WrappedIterator: "Iterator.from({ next() {} })",
  Promise: "(async () => {})()",
};

const nameOf = (key) => (typeof key === "symbol" ? `@@${key.description.replace("Symbol.", "")}` : key);

/** Stands in for the runner, as far as making a hash goes. */
const callHost = (operation) => ({ ok: true, value: { $handle: 1, type: operation.slice(-4), properties: {} } });

/** Each object, with the shortest path to it. */
function reachable() {
  const context = vm.createContext(vm.constants.DONT_CONTEXTIFY);
  const enter = vm.runInContext(readFileSync(distFile("isolate-guest.js"), "utf8"), context);
  enter("connect", "reused", () => {}, callHost, 0, 0, 0, { cpuTime: 0n });
  let crypto;
  enter("try", ({ require }) => (crypto = require("crypto")), "workflow", "[]", "{}", 0, 1, "{}");
  const paths = new Map([[vm.runInContext("this", context), "global"]]);
  const found = (value, path) => Object(value) === value && !paths.has(value) && paths.set(value, path);
  for (const [name, code] of Object.entries(MADE_BY_CODE))
    found(Object.getPrototypeOf(vm.runInContext(`(${code})`, context)), `%${name}Prototype%`);
  found(crypto, "crypto");
  for (const name of ["Hash", "Hmac"]) found(Object.getPrototypeOf(crypto[`create${name}`]()), `%${name}Prototype%`);

  // A prototype is best named by its constructor, so the links from objects to theirs are followed last.
  for (const followPrototypes of [false, true]) {
    for (const [object, path] of paths) {
      if (followPrototypes) found(Object.getPrototypeOf(object), `${path}.__proto__`);
      for (const key of Reflect.ownKeys(object)) {
        const { value, get, set } = Object.getOwnPropertyDescriptor(object, key);
        const to = path === "global" ? nameOf(key) : `${path}.${nameOf(key)}`;
        found(value, to);
        found(get, `${to}(get)`);
        found(set, `${to}(set)`);
      }
    }
  }
  return paths;
}

test("nothing that can be reached in a reused context can be changed", () => {
  const paths = reachable();
  expect(paths.size).toBeGreaterThan(500);
  expect([...paths].filter(([object]) => !Object.isFrozen(object)).map(([, path]) => path)).toEqual([]);
});

// If this fails after an upgrade, follow "A new built-in" in docs/isolates.md before running it with --update.
test("the built-ins that can be reached are the ones that have been audited", async () => {
  const lines = [...reachable()].flatMap(([object, path]) => {
    const isOfAnyFunction = (key) => typeof object === "function" && (key === "length" || key === "name");
    const names = Reflect.ownKeys(object).filter((key) => !isOfAnyFunction(key));
    return names.length > 0 ? [`${path}: ${names.map(nameOf).sort().join(" ")}\n`] : [];
  });
  await expect(lines.sort().join("")).toMatchFileSnapshot("reused-built-ins.txt");
});
