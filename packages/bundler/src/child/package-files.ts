// The only way in which the bundler sees files. To it, the installed set is the root of the file system, so no `..`,
// absolute path or map in a package.json can name anything else.
import { readFileSync, realpathSync, type Stats, statSync } from "node:fs";
import { posix } from "node:path";
import type { ImportKind } from "@fnq/engine";
import enhancedResolve, { type ResolveRequest, type Resolver } from "enhanced-resolve";

const EXTENSIONS = [".js", ".json", ".mjs", ".cjs", ".node"];
/**
 * The conditions of `exports`, in the order that they are tried. A build for workers or browsers needs no file or
 * socket, and one that is chosen by these conditions rarely needs a document.
 */
const PLATFORMS = [["workerd", "worker", "browser"], ["node"]];

export interface ResolvedFile {
  /** Within the set. False where a `browser` map asks for an empty module. */
  path: string | false;
  /** Its package.json says `"type": "module"`. */
  inModulePackage: boolean;
}

/** The package that a path within the set lies in. */
export const packageOf = (path: string): string =>
  /.*\/node_modules\/((?:@[^/]+\/)?[^/]+)/s.exec(path)?.[1] ?? "unknown";

/** The files of one installed set, and Node's rules for finding a module among them. */
export class PackageFiles {
  readonly #root: string;
  readonly #resolvers = new Map<string, Resolver>();
  readonly #fileSystem = new enhancedResolve.CachedInputFileSystem(
    { statSync: (path: string) => this.stat(path), readFileSync: (path: string) => this.read(path) } as never,
    Infinity,
  );

  constructor(root: string) {
    this.#root = root;
  }

  read(path: string): Buffer {
    return readFileSync(this.#onDisk(path));
  }

  stat(path: string): Stats {
    return statSync(this.#onDisk(path));
  }

  /** Undefined if there is no such module. `forBrowsers` also follows the `browser` field of a package.json. */
  resolve(specifier: string, folder: string, kind: ImportKind, forBrowsers: boolean): ResolvedFile | undefined {
    // Authors copy imports from code that is written for a bundler, which takes a package in either form.
    for (const form of [kind, kind === "import" ? "require" : "import"]) {
      for (const platform of PLATFORMS) {
        let found: ResolveRequest | undefined;
        const resolver = this.#resolver([form, ...platform], forBrowsers);
        resolver.resolve({}, folder, specifier, {}, (_error, _path, result) => void (found = result));
        if (found) return { path: found.path, inModulePackage: found.descriptionFileData?.type === "module" };
      }
    }
    return undefined;
  }

  hasBrowserField(path: string): boolean {
    const folder = /.*\/node_modules\/(?:@[^/]+\/)?[^/]+/s.exec(path)?.[0] ?? "";
    try {
      return Boolean((JSON.parse(this.read(`${folder}/package.json`).toString()) as { browser?: unknown }).browser);
    } catch {
      return false;
    }
  }

  #resolver(conditionNames: string[], forBrowsers: boolean): Resolver {
    return getOrMake(this.#resolvers, `${conditionNames.join()} ${forBrowsers}`, () =>
      enhancedResolve.ResolverFactory.createResolver({
        fileSystem: this.#fileSystem as never,
        useSyncFileSystemCalls: true,
        symlinks: false,
        pnpApi: null,
        extensions: EXTENSIONS,
        conditionNames,
        mainFields: forBrowsers ? ["browser", "main", "module"] : ["main", "module"],
        aliasFields: forBrowsers ? ["browser"] : [],
      }),
    );
  }

  /** A path that leads through a symbolic link is treated as missing. */
  #onDisk(path: string): string {
    const full = posix.join(this.#root, posix.resolve("/", path));
    if (realpathSync.native(full).toLowerCase() === full.replace(/\/$/, "").toLowerCase()) return full;
    throw Object.assign(new Error(`${path} is a symbolic link.`), { code: "ENOENT" });
  }
}

function getOrMake<Value>(map: Map<string, Value>, key: string, make: () => Value): Value {
  const value = map.get(key) ?? make();
  map.set(key, value);
  return value;
}
