import { isBuiltin } from "node:module";
import { posix } from "node:path";
import { type ImportKind } from "@fnq/engine";
import type { OnLoadResult, OnResolveArgs, OnResolveResult, Plugin } from "esbuild-wasm";
import { type PackageFiles, packageOf } from "./package-files.ts";

/** The name that the guest's `BundleRuntime` has in a bundle. */
export const RUNTIME = "__fnq";

const SCRIPT = /\.[cm]?js$|\/[^./]*$/;
/** esbuild reads `require("./locale/" + name)` as a pattern for files, and fails the build as it finds none. */
const COMPUTED_PATH = /(?<![.\w$])(require|import)\(\s*(?=(["'])\.[^"'\n]*\2\s*\+|`\.[^`]*\$\{)/g;

/** A module whose exports are what the guest answers. */
function callRuntime(method: string, ...args: string[]): OnResolveResult {
  const call = `${method}(${args.map((argument) => JSON.stringify(argument)).join()})`;
  return { path: call, namespace: "generated", pluginData: `module.exports = ${RUNTIME}.${call};` };
}

/** Gives esbuild every module of one bundle. What a package mentions and cannot have fails only if it is reached. */
export class SetPlugin implements Plugin {
  readonly name = "set";
  readonly #files: PackageFiles;
  readonly #maxBytes: number;
  #bytes = 0;

  constructor(files: PackageFiles, maxBytes: number) {
    this.#files = files;
    this.#maxBytes = maxBytes;
  }

  get isTooLarge(): boolean {
    return this.#bytes > this.#maxBytes;
  }

  readonly setup: Plugin["setup"] = (build) => {
    build.onResolve({ filter: /^/ }, (args) => this.#resolve(args));
    build.onLoad({ filter: /^/, namespace: "generated" }, ({ pluginData }) => ({ contents: pluginData as string }));
    build.onLoad({ filter: /^/, namespace: "set" }, ({ pluginData }) => this.#load(pluginData as string));
  };

  #resolve({ path, kind, namespace, pluginData }: OnResolveArgs): OnResolveResult {
    if (namespace !== "set") {
      const [, form, specifier = ""] = /^(\w+):(.*)$/s.exec(path) ?? [];
      return this.#find(specifier, "/", form as ImportKind) ?? callRuntime("missing", specifier, "");
    }
    const importer = pluginData as string;
    const from = packageOf(importer);
    if (isBuiltin(path) || path.startsWith("node:")) return callRuntime("builtIn", path.replace(/^node:/, ""), from);
    const form = kind.startsWith("require") ? "require" : "import";
    return this.#find(path, posix.dirname(importer), form) ?? callRuntime("missing", path, from);
  }

  #find(specifier: string, folder: string, kind: ImportKind): OnResolveResult | undefined {
    const found = this.#files.resolve(specifier, folder, kind);
    if (!found) return undefined;
    const { path, inModulePackage } = found;
    if (path.endsWith(".node")) return callRuntime("addon", packageOf(path));
    if (!SCRIPT.test(path) && !path.endsWith(".json")) return undefined;
    // esbuild follows Node's rule for the default export of CommonJS only in a file that it knows for an ES module.
    const name = inModulePackage && path.endsWith(".js") ? `${path}.mjs` : path;
    return { path: name, namespace: "set", pluginData: path };
  }

  #load(path: string): OnLoadResult {
    this.#bytes += this.#files.stat(path).size;
    if (this.isTooLarge) return { contents: "" };
    const text = this.#files.read(path).toString();
    if (path.endsWith(".json")) return { contents: text.replace(/^\uFEFF/, ""), loader: "json" };
    return { contents: text.replace(COMPUTED_PATH, "$1(String() + "), loader: "js", pluginData: path };
  }
}
