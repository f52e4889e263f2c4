import { expect, test } from "vitest";
import { type Request, useHarness, useServer } from "./harness.ts";

const server = await useServer();
const { run, result } = useHarness({ EGRESS_ALLOWLIST: server.host });
const agent = (code: string): Request => ({ profile: "agent", code, apis: { echo: { url: server.url } } });

/** Starts from the global object, and from the prototypes and accessors of whatever a run can make or be given. */
const WALK = `export default async function (params, context) {
  const caught = async (act) => { try { await act() } catch (error) { return error } throw Error("did not throw: " + act) };
  const query = new URLSearchParams("a=1"), key = crypto.createSecretKey(Buffer.alloc(16)), reply = await apis.execute("echo");
  const made = [
    params, context, reply, reply.headers, arguments, function* () {}, async () => {}, async function* () {}, (function* () {})(), (async function* () {})(),
    [].keys(), new Map().keys(), new Set().keys(), new Uint8Array().keys(), ""[Symbol.iterator](), "".matchAll(/a/g), [].keys().drop(1), Iterator.from({ next() {} }),
    new DisposableStack(), new ArrayBuffer(0, { maxByteLength: 1 }), Buffer.from("a"), Buffer.from("a").buffer, Buffer.from("a").toJSON(), new URL("http://h/").searchParams, query.keys(),
    new Intl.NumberFormat(), new Intl.NumberFormat().format, new Intl.DateTimeFormat().resolvedOptions(), new Intl.DateTimeFormat().formatToParts(0), await import("crypto"),
    key, key.export(), crypto.createHash("md5"), crypto.createHmac("md5", key), crypto.createSign("sha256"), crypto.createVerify("sha256"), crypto.createECDH("prime256v1"),
    crypto.createCipheriv("aes-128-ecb", key, null), crypto.createDecipheriv("aes-128-ecb", key, null), await crypto.subtle.generateKey({ name: "HMAC", hash: "SHA-1" }, true, ["sign"]),
    ...(await Promise.all([() => null.x, () => new URL(""), () => Buffer.from(), () => Buffer.alloc(-1), () => Buffer.alloc(1).copy(Buffer.alloc(1), -1), () => Buffer.alloc(1).write("a", 5),
      () => crypto.createHash(), () => crypto.hash(() => {}), () => crypto.pbkdf2Sync(), () => crypto.subtle.digest("no", key.export()), () => apis.execute("no"), () => import("n" + "o"),
      () => new Intl.NumberFormat("!"), () => Promise.any([]), function deep() { deep() }].map(caught))),
  ];
  const paths = new Map([[globalThis, "globalThis"]]);
  const visit = (value, path) => Object(value) === value && !paths.has(value) && paths.set(value, path);
  const follow = (object, path, values) => {
    visit(Object.getPrototypeOf(object), path + ".__proto__");
    for (const key of Reflect.ownKeys(object)) {
      const { value, get, set } = Object.getOwnPropertyDescriptor(object, key), to = path + "." + String(key);
      visit(get, to + " getter");
      visit(set, to + " setter");
      if (!values) continue;
      visit(value, to);
      // A getter may hide a shared object. One that makes a new object each time shares nothing.
      try { const first = get?.call(object); if (first instanceof Promise) first.catch(() => {}); else if (first === get?.call(object)) visit(first, to) } catch {}
    }
  };
  made.forEach((object, index) => {
    // A generator's own prototype belongs to its function.
    follow(/Generator$/.test(object[Symbol.toStringTag] ?? "") && !(index > 12) ? Object.getPrototypeOf(object) : object, "made[" + index + "]", false);
  });
  for (const [object, path] of paths) follow(object, path, true);

  // Freezing does not reach internal slots.
  const slots = [Map.prototype.has, Set.prototype.has, WeakMap.prototype.has, WeakSet.prototype.has, Date.prototype.getTime, Uint8Array.prototype.at,
    ...[ArrayBuffer, DataView].map(({ prototype }) => Object.getOwnPropertyDescriptor(prototype, "byteLength").get), Object.getOwnPropertyDescriptor(RegExp.prototype, "source").get];
  const hasSlot = (object) => object !== RegExp.prototype && slots.some((method) => { try { return method.call(object), true } catch {} });
  return { count: paths.size, mutable: [...paths].filter(([object]) => !Object.isFrozen(object) || hasSlot(object)).map(([, path]) => path) };
}`;

test("no object that two runs can reach is mutable", async () => {
  const { count, mutable } = (await result(agent(WALK))) as { count: number; mutable: string[] };
  expect(mutable).toEqual([]);
  expect(count).toBeGreaterThan(1000);
});

test("nothing carries over to the next run", async () => {
  const code = `let runs = 0;
    const tryTo = (act) => { try { act() } catch {} };
    class Stamp extends class { constructor(object) { return object } } { #mark; static on = (object) => #mark in object }
    export default function main() {
      const { get, set } = Object.getOwnPropertyDescriptor(new Error(), "stack");
      const seen = [runs++, main.mark, Stamp.on(Math), Math.stack, get.call(Math), ({}).toString.name, Reflect.get(RegExp, "lastMatch"), Error.stackTraceLimit > 0];
      main.mark = 1;
      tryTo(() => new Stamp(Math));
      tryTo(() => Error.captureStackTrace(Math));
      tryTo(() => set.call(Math, "mark"));
      tryTo(() => Object.getOwnPropertyDescriptor(Object.prototype, "toString").set.call(Object.prototype, function mark() {}));
      tryTo(() => Reflect.set(Error, "stackTraceLimit", 0));
      /mark/.test("mark");
      console.count();
      return seen;
    }`;
  for (let round = 0; round < 3; round++) {
    expect(await run(agent(code))).toMatchObject({
      result: [0, null, false, null, null, "toString", null, true],
      stdout: "default: 1\n",
    });
  }
});

test.each([
  "apis.execute('echo').then(() => console.log('late'))",
  "crypto.subtle.digest('SHA-1', new Uint8Array()).then(() => { throw Error('late') })",
  "(async () => { for (;;) { await 0 } })()",
])("work left pending never reaches the next run: %s", async (leftover) => {
  await result(agent(`export default () => { ${leftover} }`));
  const next = await run(agent("export default async () => (await apis.execute('echo')).status"));
  expect(next).toMatchObject({ result: 200, stdout: "" });
});

test("each run has random numbers of its own", async () => {
  const draw = agent("export default () => Math.random()");
  expect(await result(draw)).not.toBe(await result(draw));
});
