// The entry point of the bundling process. The bundler is esbuild's build for browsers: it is WebAssembly, so its
// memory has a hard limit, and it has no file system but what the plugin gives it.
import { readFileSync, writeFileSync } from "node:fs";
import { type PackageImport, USE_SANDBOX } from "@fnq/engine";
import { MiB } from "@fnq/protocol";
import type { BuildFailure } from "esbuild-wasm";
import { build, initialize } from "esbuild-wasm/esm/browser.js";
import { PackageFiles, packageOf } from "./package-files.ts";
import { type Report, reportToWorker } from "./reports.ts";
import { RUNTIME, SetPlugin } from "./set-plugin.ts";

/** Node's types leave it out. */
declare const WebAssembly: { Module: new (bytes: Uint8Array) => object };

/** What the worker sends on standard input. */
export interface BundleOrder {
  /** The real path of the installed set. */
  folder: string;
  imports: PackageImport[];
  wasmFile: string;
  outputFile: string;
  maxMb: number;
}

/** What a module of Node's finds in scope. The author's code has none of these. */
const SCOPE = [
  `var { process, require } = ${RUNTIME}, global = globalThis, self = globalThis, __dirname = "/", __filename = "/index.js";`,
  `var ${RUNTIME}Meta = { url: "file:///index.js", dirname: __dirname, filename: __filename };`,
].join("");

async function bundle({ folder, imports, maxMb }: BundleOrder): Promise<string> {
  const plugin = new SetPlugin(new PackageFiles(folder), maxMb * MiB);
  const loaders = imports.map((name) => `${JSON.stringify(name)}: () => require(${JSON.stringify(name)})`);
  const tooLarge = `They bring in more than ${maxMb} MB of code (BUNDLE_SIZE_MB). Import only the files that are needed.`;
  const { outputFiles } = await build({
    stdin: { contents: `${RUNTIME}Loaders = { ${loaders.join()} };` },
    plugins: [{ name: plugin.name, setup: plugin.setup }],
    bundle: true,
    write: false,
    format: "iife",
    platform: "neutral",
    define: { "import.meta": `${RUNTIME}Meta` },
    // Errors are named after their classes.
    keepNames: true,
    minifyWhitespace: true,
    legalComments: "none",
    logLevel: "silent",
    logOverride: { "import-is-undefined": "silent" },
  }).finally(() => {
    if (plugin.isTooLarge) throw new Error(tooLarge);
  });
  const code = outputFiles[0]?.text ?? "";
  if (code.length > 2 * maxMb * MiB) throw new Error(tooLarge);
  return `(function (${RUNTIME}) { ${SCOPE} var ${RUNTIME}Loaders; ${code}\nreturn ${RUNTIME}Loaders })`;
}

/** A text with each file named as in its package, and not as the plugin named it to esbuild. */
const asNamed = (text: string): string => text.replaceAll(/set:\S*\/node_modules\/|(?<=\.js)\.mjs/g, "");

function explain(error: unknown): string {
  const [first] = (error as Partial<BuildFailure>).errors ?? [];
  if (!first) return (error as Error).message;
  const { file = "", line = 0 } = first.location ?? {};
  const what = first.text.startsWith("Top-level await") ? "It uses top-level await" : asNamed(first.text).slice(0, 500);
  const where = `${asNamed(file)}:${line}`;
  return `The package "${packageOf(file)}" cannot be bundled: ${what} (${where}). ${USE_SANDBOX}`;
}

async function main(): Promise<Report> {
  const order = JSON.parse(readFileSync(0, "utf8")) as BundleOrder;
  Object.assign(globalThis, { self: globalThis });
  await initialize({ wasmModule: new WebAssembly.Module(readFileSync(order.wasmFile)), worker: false });
  try {
    const source = await bundle(order);
    writeFileSync(order.outputFile, source);
    return { type: "written", bytes: source.length };
  } catch (error) {
    return { type: "failed", message: explain(error) };
  }
}

reportToWorker();
void main().then((last) => process.send?.(last, () => process.exit(0)));
