// What an isolate can do for the imports of workflow code. A bundle is made before the code runs, so it holds what the
// code names in a constant string. For a name that the code computes, it holds each package's main file.
import { isBuiltin } from "node:module";
import { type ImportKind, importNotAllowedMessage, isolateModule, type PackageImport, packageName } from "@fnq/engine";
import type { Problem } from "../compilation.ts";

/** One place where the code imports something. `specifier` is absent if it is computed. */
export interface ImportSite {
  kind: ImportKind;
  specifier: string | undefined;
  offset: number;
}

const namesOf = (specs: string[]): Set<string> => new Set(specs.flatMap((spec) => packageName(spec) ?? []));

function whyRefused(specifier: string, listed: Set<string>): string | undefined {
  if (isolateModule("workflow", specifier)) return undefined;
  if (isBuiltin(specifier) || specifier.startsWith("node:")) return importNotAllowedMessage("workflow", specifier);
  const module = `The module "${specifier.slice(0, 200)}"`;
  const name = packageName(specifier);
  const leavesPackage = /(?:^|\/)\.\.(?:\/|$)|[\\\0]/.test(specifier);
  if (name === undefined || leavesPackage || !`${specifier}/`.startsWith(`${name}/`)) {
    return `${module} is not within a package. An isolate has no files, and only a sandbox can import by path.`;
  }
  return listed.has(name) ? undefined : `${module} is not installed. Add "${name.slice(0, 200)}" to \`packages\`.`;
}

/** The imports that no isolate could serve, given these `packages`. */
export function refusedImports(sites: ImportSite[], specs: string[]): Problem[] {
  const listed = namesOf(specs);
  return sites.flatMap(({ specifier, offset }): Problem[] => {
    const message = specifier === undefined ? undefined : whyRefused(specifier, listed);
    return message ? [{ code: "import_not_allowed", message, offset }] : [];
  });
}

/** What to bundle, in an order that lets functions with the same imports share a bundle. */
export function packageImports(sites: ImportSite[], specs: string[]): PackageImport[] {
  const named = sites.flatMap(({ kind, specifier }): PackageImport[] =>
    specifier === undefined || isBuiltin(specifier) ? [] : [`${kind}:${specifier}`],
  );
  const computedKinds = new Set(sites.filter(({ specifier }) => specifier === undefined).map(({ kind }) => kind));
  const mains = [...computedKinds].flatMap((kind) => [...namesOf(specs)].map((name) => `${kind}:${name}` as const));
  return [...new Set([...named, ...mains])].sort();
}
