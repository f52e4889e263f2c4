// The only way in which the bundler sees files. To it, the installed set is the root of the file system, so no `..`,
// absolute path or map in a package.json can name anything else.
import { readFileSync, realpathSync, type Stats, statSync } from "node:fs";
import { posix } from "node:path";
import type { ImportKind } from "@fnq/engine";
import enhancedResolve, { type ResolveRequest, type Resolver } from "enhanced-resolve";

const EXTENSIONS = [".js", ".json", ".mjs", ".cjs", ".node"];
/**
 * The conditions of `exports`, in the order that they are tried. A build for workers or browsers needs no file or
 * socket, and one that is chosen by these conditions rarely needs a document. The older `browser` field often
 * does, so it is ignored.
 */
const PLATFORMS = [["workerd", "worker", "browser"], ["node"]];

export interface ResolvedFile {
  /** Within the set. */
  path: string;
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

  /** Undefined if there is no such module. */
  resolve(specifier: string, folder: string, kind: ImportKind): ResolvedFile | undefined {
    // Authors copy imports from code that is written for a bundler, which takes a package in either form.
    for (const form of [kind, kind === "import" ? "require" : "import"]) {
      for (const platform of PLATFORMS) {
        let found: ResolveRequest | undefined;
        const resolver = this.#resolver([form, ...platform]);
        resolver.resolve({}, folder, specifier, {}, (_error, _path, result) => void (found = result));
        if (found?.path) return { path: found.path, inModulePackage: found.descriptionFileData?.type === "module" };
      }
    }
    return undefined;
  }

  #resolver(conditionNames: string[]): Resolver {
    const resolver =
      this.#resolvers.get(conditionNames.join()) ??
      enhancedResolve.ResolverFactory.createResolver({
        fileSystem: this.#fileSystem as never,
        useSyncFileSystemCalls: true,
        symlinks: false,
        pnpApi: null,
        extensions: EXTENSIONS,
        mainFields: ["main", "module"],
        conditionNames,
      });
    this.#resolvers.set(conditionNames.join(), resolver);
    return resolver;
  }

  /** A path that leads through a symbolic link is treated as missing. */
  #onDisk(path: string): string {
    const full = posix.join(this.#root, posix.resolve("/", path));
    if (realpathSync.native(full).toLowerCase() === full.replace(/\/$/, "").toLowerCase()) return full;
    throw Object.assign(new Error(`${path} is a symbolic link.`), { code: "ENOENT" });
  }
}
