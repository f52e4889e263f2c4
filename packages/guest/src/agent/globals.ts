import { AGENT_GLOBALS, BLOCKED_IN_AGENT, type Callable } from "@fnq/engine";
import { isolateApis, isolateTools } from "../isolate/calls.ts";
import { chargeResizableBuffers } from "../isolate/external-memory.ts";
import { forbidCodeGeneration, freezeContext, keepGlobals, lastMatchKeys } from "../isolate/freeze.ts";
import { defineGlobal } from "../isolate/globals.ts";
import { current } from "../isolate/host.ts";
import { receiveBytesAs } from "../isolate/remote.ts";
import { crypto as lazyCrypto } from "../node/crypto.ts";
import { createConsole } from "../run/console.ts";
import { loadErrorClass } from "../web/crypto.ts";
import { PairIterator } from "../web/pairs.ts";
import { OWN_HREF, URL, URLSearchParams } from "../web/url.ts";
import { Buffer, hidden, toAgentBuffer } from "./buffer.ts";
import { Intl } from "./intl.ts";

function blocked(name: string, Kind: ErrorConstructor): () => never {
  return () => {
    throw new Kind(BLOCKED_IN_AGENT.get(name));
  };
}

export function offerTools(callable: Callable, jsonDepth: number): void {
  if (callable.tools) current().tools = isolateTools(callable, jsonDepth);
}

/** Turns a new context into the agent profile's. */
export function installAgentGlobals(): void {
  chargeResizableBuffers();
  receiveBytesAs(toAgentBuffer);
  forbidCodeGeneration(blocked("Function", EvalError));
  Object.assign(Symbol, { for: blocked("Symbol.for", TypeError), keyFor: blocked("Symbol.keyFor", TypeError) });

  const apis = isolateApis(() => Buffer.prototype);
  // Only what exists now gets frozen, so the copy makes all of its members.
  const crypto = { ...lazyCrypto };
  const ours = { console: createConsole(() => current().run), Buffer, URL, URLSearchParams, Intl, crypto, apis };
  for (const [name, value] of Object.entries(ours)) defineGlobal(name, value);
  const noTools = isolateTools({ apis: false, toolBytes: 0 }, 0);
  Object.defineProperty(globalThis, "tools", { get: () => current().tools ?? noTools });
  for (const key of lastMatchKeys()) Reflect.deleteProperty(RegExp, key);
  keepGlobals(AGENT_GLOBALS);
  // No global leads to these, but the author's code gets objects that do.
  freezeContext([...hidden, loadErrorClass(), PairIterator, OWN_HREF], { overridable: true });
}
