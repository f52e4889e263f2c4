// Packages are found from this file, as `node_modules` lies beside its folder. Paths are found from the run's folder.
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

const workFolder = pathToFileURL(`${process.cwd()}/`);
const requirePackage = createRequire(import.meta.url);
const requirePath = createRequire(workFolder);
const NOT_FOUND = /^Cannot find (?:module|package) '([^']+)'/;

const isPath = (specifier: string): boolean => /^\.{0,2}\//.test(specifier);

/** Says how to get a missing package, in place of where Node looked for it. */
function withAdvice(error: unknown): unknown {
  const { code, message } = Object(error) as NodeJS.ErrnoException;
  const missing = String(code).endsWith("MODULE_NOT_FOUND") ? NOT_FOUND.exec(message)?.[1] : undefined;
  if (missing === undefined) return error;
  const advice = isPath(missing) ? "" : " Add the package that provides it to `packages`.";
  return Object.assign(new Error(`Cannot find module '${missing}'.${advice}`), { code });
}

export function requireModule(specifier: string): unknown {
  try {
    return (isPath(specifier) ? requirePath : requirePackage)(specifier);
  } catch (error) {
    throw withAdvice(error);
  }
}

export async function importModule(specifier: string): Promise<object> {
  const target = isPath(specifier) ? new URL(specifier, workFolder).href : specifier;
  try {
    // The compiler drops import attributes, and Node insists on this one.
    return (await (target.endsWith(".json") ? import(target, { with: { type: "json" } }) : import(target))) as object;
  } catch (error) {
    throw withAdvice(error);
  }
}
