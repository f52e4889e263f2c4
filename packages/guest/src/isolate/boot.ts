// The first script of every context. It is run for each run of most functions, so it does little:
// everything else is imported lazily.
import { type GuestLimits, importNotAllowedMessage, isolateModule } from "@fnq/engine";
import type { Profile } from "@fnq/protocol";
import * as agent from "../agent/globals.ts" with { lazy: "true" };
import * as modules from "../node/modules.ts" with { lazy: "true" };
import * as packages from "../packages/bundle.ts" with { lazy: "true" };
import { type GuestEngine, GuestRun, type ProgramFactory } from "../run/guest-run.ts";
import { setName } from "../run/host-errors.ts";
import { commonJsNamespace } from "../run/namespace.ts";
import { Error, String } from "../run/primordials.ts";
import type { Enter, HostMessage, ThreadClock } from "./channel.ts";
import { defineCallable, installFunctionGlobals } from "./globals.ts";
import { begin, callHost, connect, current, deliver, hideCallSites, post, requestHost } from "./host.ts";
import { parse } from "./json-parse.ts";
import type { Chunk } from "./link.ts";
import * as reused from "./reused.ts" with { lazy: "true" };

/** Declared around the bundle, as {@link ENTRY_HOOK}. */
// oxlint-disable-next-line no-unused-vars, prefer-const -- compiled scripts call it
declare let _fnqStart: ((factory: ProgramFactory) => void) | undefined;

// oxlint-disable-next-line no-eval -- the source is our own
const evaluate = globalThis.eval;

/** For {@link link}. */
export const fetchChunk = (name: string): Chunk => evaluate(callHost<string>("guest.library", name)) as Chunk;

let limits: GuestLimits;
let profile: Profile;

const isPackage = (specifier: string): boolean => profile === "workflow" && !isolateModule(profile, specifier);

function requireModule(specifier: string): object {
  const name = isolateModule(profile, specifier);
  if (name === undefined) {
    const error = new Error(importNotAllowedMessage(profile, specifier));
    throw setName(error, "ImportNotAllowedError");
  }
  return profile === "agent" ? (Reflect.get(globalThis, name) as object) : modules.load(name);
}

const engine: GuestEngine = {
  log: (text) => post("log", text),
  require: (given) => {
    const specifier = String(given);
    return isPackage(specifier) ? packages.loadPackage("require", specifier) : requireModule(specifier);
  },
  async import(given) {
    const specifier = String(given);
    if (isPackage(specifier)) return packages.importPackage(specifier);
    const module = requireModule(specifier);
    // A copy would load every lazy member. The agent's modules have none.
    return profile === "agent" ? { ...module, default: module } : commonJsNamespace(module);
  },
  offer(callable) {
    if (profile === "agent") agent.offerTools(callable, limits.jsonDepth);
    // Code that names either global is never tried in a reused context.
    else if (!engine.guards) defineCallable(callable, limits.jsonDepth);
  },
  yield: (json) => requestHost("yield", json),
  succeed: (json) => post("succeed", json, json === undefined && current().hasTimers?.()),
  fail: (failure) => post("fail", failure),
};

export const enter: Enter = (...message: HostMessage) => {
  switch (message[0]) {
    case "connect":
      connect(message[2], message[3]);
      limits = { stdoutChars: message[4], resultBytes: message[5], jsonDepth: message[6] };
      JSON.parse = parse as JSON["parse"];
      if (message[1] === "reused") return reused.setUpReusedContext(engine, message[7] as ThreadClock);
      hideCallSites();
      return message[1] === "agent" ? agent.installAgentGlobals() : installFunctionGlobals();
    case "start": {
      const [, program, given, bindings, env, ...inputs] = message;
      profile = given;
      const run = new GuestRun({ isAgent: profile === "agent", inputs, env, bindings, limits }, engine);
      begin(run);
      if (program) return void run.start(program);
      _fnqStart = (factory) => {
        _fnqStart = undefined;
        void run.start(factory);
      };
      return;
    }
    case "try": {
      const [, program, given, bindings, env, withinMs, runs, ...layers] = message;
      profile = given;
      const shared = { isAgent: false, inputs: layers.slice(0, -runs), env, bindings, limits };
      return void reused.tryEach(program, shared, layers.slice(-runs), withinMs);
    }
    case "bundle":
      return packages.useBundle(message[1]);
    case "wake":
      return current().onWake?.();
    case "reply":
      return deliver(message[1], message[2]);
  }
};
