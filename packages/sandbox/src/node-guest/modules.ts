// The author's `require` and `import`. Packages are found from this file, as `node_modules` lies beside its folder.
// Paths are found from the run's folder.
//
// Authors copy imports from code that is written for a bundler, and Node's `import` is stricter in two ways. It wants
// a file's full name, and of a CommonJS module it offers only the names that it can see without running it. So what
// `import` cannot find is looked up as `require` would, and a CommonJS module offers all that it exports.
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import { commonJsNamespace, type Namespace } from "@fnq/guest";
import { installScriptAdvice } from "./install-scripts.ts";

const workFolder = pathToFileURL(`${process.cwd()}/`);
const requirePackage = createRequire(import.meta.url);
const requirePath = createRequire(workFolder);
const NOT_FOUND = /^Cannot find (?:module|package) '([^']+)'/;
/** The codes with which `import` refuses a file that `require` may take. */
const REFUSED = /^ERR_(?:MODULE_NOT_FOUND|UNSUPPORTED_DIR_IMPORT|PACKAGE_PATH_NOT_EXPORTED|IMPORT_A\w+_MISSING)$/;
/** The codes with which `require` refuses a file that `import` may take. */
const NEEDS_IMPORT = /^ERR_(?:REQUIRE_ESM|REQUIRE_ASYNC_MODULE|PACKAGE_PATH_NOT_EXPORTED)$/;

const isPath = (specifier: string): boolean => /^\.{0,2}\//.test(specifier);
const requireFor = (specifier: string): NodeJS.Require => (isPath(specifier) ? requirePath : requirePackage);
const codeOf = (error: unknown): string => String((Object(error) as NodeJS.ErrnoException).code);

/** Says how to get a missing package, in place of where Node looked for it. */
function withAdvice(error: unknown): unknown {
  const code = codeOf(error);
  const missing = code.endsWith("MODULE_NOT_FOUND") ? NOT_FOUND.exec((error as Error).message)?.[1] : undefined;
  if (missing === undefined) return error;
  const advice =
    installScriptAdvice(error as Error) || (isPath(missing) ? "" : " Add the package that provides it to `packages`.");
  const name = missing.replace(/^.*\/node_modules\//, "");
  return Object.assign(new Error(`Cannot find module '${name}'.${advice}`), { code });
}

export function requireModule(specifier: string): unknown {
  try {
    return requireFor(specifier)(specifier);
  } catch (error) {
    if (!NEEDS_IMPORT.test(codeOf(error))) throw withAdvice(error);
    const message = `The module '${specifier}' cannot be loaded with require. Use import, if its package offers it.`;
    throw Object.assign(new Error(message, { cause: error }), { code: codeOf(error) });
  }
}

async function load(target: string): Promise<Namespace> {
  const namespace = (await import(target)) as Namespace;
  // Node gives a CommonJS module's exports as the default, and lists the module in the cache of `require`.
  const exported = namespace.default;
  const isCommonJs = Object.values(requirePackage.cache).some((module) => module?.exports === exported);
  if (!isCommonJs || exported === undefined) return namespace;
  // An ES module that wraps one has the same default, and its own names come first.
  const merged = commonJsNamespace(exported);
  for (const name of Object.keys(namespace)) {
    if (name === "default" || name === "module.exports" || namespace[name] === merged[name]) continue;
    Object.defineProperty(merged, name, { get: () => namespace[name], enumerable: true });
  }
  return merged;
}

function resolveAsRequire(specifier: string): string | undefined {
  try {
    return requireFor(specifier).resolve(specifier);
  } catch {
    return undefined;
  }
}

export async function importModule(specifier: string): Promise<object> {
  try {
    return await load(isPath(specifier) ? new URL(specifier, workFolder).href : specifier).catch((error: unknown) => {
      const file = REFUSED.test(codeOf(error)) ? resolveAsRequire(specifier) : undefined;
      if (file === undefined) throw error;
      return file.endsWith(".json") ? commonJsNamespace(requirePackage(file)) : load(pathToFileURL(file).href);
    });
  } catch (error) {
    throw withAdvice(error);
  }
}
