// Packages in an isolate: what the compiler asks the bundler for, and what the bundler gives the guest.

/** A package can offer one file to `import` and another to `require`. */
export type ImportKind = "import" | "require";

/** One way in which the author's code names a package, or a file of one, such as `require:dayjs/plugin/utc`. */
export type PackageImport = `${ImportKind}:${string}`;

/** One script that holds all that some imports need from a set of packages. It evaluates to a {@link BundleFactory}. */
export interface Bundle {
  /** A hash of the source. */
  id: string;
  /** UTF-8. */
  source: Uint8Array;
}

/** The file name that the frames of packages have in a stack. */
export const BUNDLE_FILE = "packages.js";

/** What the guest does for the code in a bundle. `from` is the name of the package that asks. */
export interface BundleRuntime {
  process: object;
  /** One of Node's modules. Of one that an isolate lacks, it gives a stand-in that throws when it is used. */
  builtIn(name: string, from: string): unknown;
  /** Throws, as a package has loaded a native addon. */
  addon(from: string): never;
  /** Throws, as a package has required what is not installed. */
  missing(specifier: string, from: string): never;
  /** Serves a `require` whose argument the bundler could not know. */
  require(specifier: string): unknown;
}

/** Evaluates no package. Each function that it returns loads one, on its first call. */
export type BundleFactory = (runtime: BundleRuntime) => Partial<Record<PackageImport, () => unknown>>;

const PACKAGE_NAME = /^(?:@[a-z\d][\w.-]*\/)?[a-z\d][\w.-]*/i;

/** The name in a spec such as `lodash@4`, or in a specifier such as `lodash/fp`. */
export const packageName = (text: string): string | undefined => PACKAGE_NAME.exec(text)?.[0];
