// The packages of one run. The runner has evaluated their bundle in this context, which is the run's own, so nothing
// that a package keeps can reach another run.
import {
  type BundleFactory,
  type BundleRuntime,
  importNotAllowedMessage,
  type ImportKind,
  isolateModule,
  packageName,
  USE_SANDBOX,
} from "@fnq/engine";
import * as modules from "../node/modules.ts" with { lazy: "true" };
import * as domains from "../node/punycode.ts" with { lazy: "true" };
import { setName } from "../run/host-errors.ts";
import { commonJsNamespace } from "../run/namespace.ts";
import * as http from "./http-client.ts" with { lazy: "true" };
import * as packageModules from "./package-modules.ts" with { lazy: "true" };
import { process } from "./process.ts";
import { standIn } from "./stand-in.ts";

/** A package's frames lie above the author's, whose line an error is reported on. */
const STACK_FRAMES = 200;
const LACKING_GLOBAL = /^(WebAssembly|SharedArrayBuffer) is not defined$/;

let bundle: BundleFactory | undefined;
let loaders: ReturnType<BundleFactory> | undefined;
/** The package that the author is importing, and the first thing that it was refused meanwhile. */
let loading: { name: string | undefined; refusal?: Error } | undefined;
/** A bundle would hand out a module that failed half-way as if it had loaded. */
const failures = new Map<string, unknown>();

const notAllowed = (message: string): Error => setName(new Error(message), "ImportNotAllowedError");

/** `from` is the package that asked, which may be a dependency of `outer`, the one that the author imported. */
function refusal(from: string | undefined, needs: string, remedy = USE_SANDBOX, outer = loading?.name ?? from): Error {
  const through = from && from !== outer ? `, through "${from}",` : "";
  const error = notAllowed(`${outer ? `The package "${outer}"` : "A package"}${through} needs ${needs}. ${remedy}`);
  if (loading) loading.refusal ??= error;
  return error;
}

/** Packages look for this code where a module is optional. */
const notFound = (error: Error): Error => Object.assign(error, { code: "MODULE_NOT_FOUND" });

function builtIn(name: string, from: string): unknown {
  if (isolateModule("workflow", name)) return modules.load(name);
  if (name === "process") return process;
  if (name === "punycode") return domains.punycode;
  // The module may be used long after it was loaded.
  const outer = loading?.name;
  const refuse = (needs = `the module "${name}"`): Error =>
    refusal(from, `${needs}, which an isolate does not have`, USE_SANDBOX, outer);
  const isHttp = name === "http" || name === "https";
  return standIn(refuse, isHttp ? http.httpClient(`${name}:`, refuse) : packageModules.partOf(name, runtime.require));
}

const runtime: BundleRuntime = {
  process,
  builtIn,
  addon(from) {
    throw refusal(from, "a native addon, which an isolate cannot load");
  },
  missing(specifier, from) {
    if (!from) throw notFound(new Error(`Cannot find module '${specifier}' in its package.`));
    const remedy = `If it is a package, add it to \`packages\`. If it is not: ${USE_SANDBOX}`;
    const error = notFound(refusal(from, `the module "${specifier}", which is not installed`, remedy));
    // Most are optional, and would hide the real cause of a later failure.
    if (loading?.refusal === error) loading.refusal = undefined;
    throw error;
  },
  require(specifier) {
    const name = String(specifier).replace(/^node:/, "");
    if (isolateModule("workflow", name)) return modules.load(name);
    throw notFound(refusal(undefined, `the module "${name}" by a computed name, which an isolate cannot look up`));
  },
};

/** This is called on the runner's main thread, so the bundle is left alone until the author imports from it. */
export function useBundle(factory: BundleFactory): void {
  Error.stackTraceLimit = STACK_FRAMES;
  bundle = factory;
}

/** A package often catches a refusal and throws something of its own, which would hide the cause. */
function explained(error: unknown): unknown {
  const { name, message = "" } = Object(error) as Partial<Error>;
  if (name === "ImportNotAllowedError") return error;
  const lacking = LACKING_GLOBAL.exec(message)?.[1];
  if (lacking) return refusal(undefined, `${lacking}, which an isolate does not have`);
  return loading?.refusal ? Object.assign(loading.refusal, { cause: error }) : error;
}

/** The `module.exports` of a package's file. That of an ES module is its namespace, marked with `__esModule`. */
export function loadPackage(kind: ImportKind, specifier: string): unknown {
  const key = `${kind}:${specifier}` as const;
  const load = (loaders ??= bundle?.(runtime))?.[key];
  if (!load) {
    const hint = "It finds a file within a package only if the code names it in a constant string.";
    throw notAllowed(`${importNotAllowedMessage("workflow", specifier)} ${hint}`);
  }
  if (failures.has(key)) throw failures.get(key);
  const outer = loading;
  loading = { name: packageName(specifier) };
  try {
    return load();
  } catch (error) {
    failures.set(key, explained(error));
    throw failures.get(key);
  } finally {
    loading = outer;
  }
}

export const importPackage = (specifier: string): object => commonJsNamespace(loadPackage("import", specifier));
