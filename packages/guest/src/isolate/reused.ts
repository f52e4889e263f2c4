// A context for workflow and tool code that only computes. It must be impossible to tell from a fresh one,
// so whatever would show that it is frozen, or has been used before, throws. The run is then done again.
import { REUSABLE_GLOBALS, REUSABLE_MODULE, SMALL_OUTCOME_BYTES } from "@fnq/engine";
import { cryptoClass } from "../node/crypto-classes.ts";
import { crypto } from "../node/crypto.ts";
import { createConsole } from "../run/console.ts";
import { onUnprintable } from "../run/format.ts";
import { type GuestEngine, type GuestPayload, GuestRun, type ProgramFactory } from "../run/guest-run.ts";
import { commonJsNamespace } from "../run/namespace.ts";
import type { Success, ThreadClock } from "./channel.ts";
import { chargeIntl } from "./external-memory.ts";
import { forbidCodeGeneration, freezeContext, keepGlobals, lastMatchKeys } from "./freeze.ts";
import { begin, current, hideCallSites, post } from "./host.ts";
import { parse } from "./json-parse.ts";
import { receiveBytesAs } from "./remote.ts";
import { guards, needsFreshContext, UNUSABLE } from "./reuse-guards.ts";

const { Proxy, Reflect } = globalThis;

/** A proxy keeps the function's name and length. */
function forbid(owner: object, ...names: string[]): void {
  for (const name of names) {
    const traps = { __proto__: null, apply: needsFreshContext, construct: needsFreshContext };
    const original = Reflect.get(owner, name) as Function;
    const proxy = new Proxy(original, traps as ProxyHandler<Function>);
    if (original.prototype) original.prototype.constructor = proxy;
    Reflect.set(owner, name, proxy);
  }
}

let engine: GuestEngine;
/** It stays in this module. In the author's hands it would be a precise timer, and a way to make contexts. */
let clock: ThreadClock;
/** What the present run has logged, and its result once it has one. */
let log = "";
let success: { json: string | undefined } | undefined;

/**
 * Does several runs of one program, each with its own last layer of inputs. Entering an isolate costs more than most
 * runs do, so they share one entry. A run that takes long or gives much ends it, so that the others do not wait.
 */
export async function tryEach(
  program: ProgramFactory,
  shared: GuestPayload,
  layers: string[],
  withinMs: number,
): Promise<void> {
  const tried: (Success | null)[] = [];
  const elapsedMs = (): number => Number(clock.cpuTime) / 1e6;
  let now = elapsedMs();
  const lastStart = now + withinMs;
  for (const layer of layers) {
    const run = new GuestRun({ ...shared, inputs: [...shared.inputs, layer] }, engine);
    begin(run, tried.length);
    await run.start(program);
    const startedAt = now;
    now = elapsedMs();
    const chars = log.length + (success?.json?.length ?? 0);
    tried.push(success ? [now - startedAt, log, success.json] : null);
    [log, success] = ["", undefined];
    if (now > lastStart || chars > SMALL_OUTCOME_BYTES) break;
  }
  post("tried", tried);
}

/**
 * Leaves `crypto` the members that give text, and returns what must be frozen of it. Its hashes are objects in the
 * runner, which keeps each run's apart.
 */
function restrictCrypto(): unknown[] {
  const others = Object.keys(crypto).filter((name) => !REUSABLE_MODULE.members.includes(name));
  for (const name of others) Object.defineProperty(crypto, name, UNUSABLE);
  receiveBytesAs(needsFreshContext);
  return [crypto, cryptoClass("Hash"), cryptoClass("Hmac")];
}

const requireCrypto = (name: string): object => (REUSABLE_MODULE.names.includes(name) ? crypto : needsFreshContext());

export function setUpReusedContext(given: GuestEngine, givenClock: ThreadClock): void {
  clock = givenClock;
  engine = Object.assign<GuestEngine, Partial<GuestEngine>>(given, {
    guards,
    log: (text) => void (log += text),
    succeed: (json) => void (success = { json }),
    fail() {},
    require: requireCrypto,
    import: async (name) => commonJsNamespace(requireCrypto(name)),
  });
  const { Function, Promise } = globalThis;
  const roots = [Promise, ...restrictCrypto()];
  // V8 asks for this when a stack is read, and the stack would show that the source is not the author's.
  hideCallSites(needsFreshContext);
  globalThis.console = createConsole(() => current().run) as unknown as Console;
  onUnprintable(needsFreshContext);
  chargeIntl(Intl);
  forbidCodeGeneration(needsFreshContext);
  for (const key of lastMatchKeys()) Object.defineProperty(RegExp, key, UNUSABLE);
  // A reviver can be led to a built-in, and what it returns is written there without an error if that fails.
  JSON.parse = {
    parse: (text: string, reviver: unknown): unknown => (reviver === undefined ? parse(text) : needsFreshContext()),
  }.parse;

  keepGlobals(REUSABLE_GLOBALS);
  forbid(
    Object,
    "isFrozen",
    "isSealed",
    "isExtensible",
    "getOwnPropertyDescriptor",
    "getOwnPropertyDescriptors",
    "getOwnPropertyNames",
  );
  forbid(Object.prototype, "__lookupGetter__", "__lookupSetter__");
  forbid(Function.prototype, "toString");
  forbid(Error, "captureStackTrace");
  // These lead to objects that nothing else does: promises, and segments.
  forbid(Array, "fromAsync");
  forbid(Intl, "Segmenter");
  freezeContext(roots, { overridable: false });
}
