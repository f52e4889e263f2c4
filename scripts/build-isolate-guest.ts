// The guest is one script, which most runs evaluate in a new context. Bundled in one piece, it would set up every
// library each time. So it is split into CommonJS chunks at its lazy imports (see isolate/lazy.ts), and each chunk
// becomes a function that costs nothing until isolate/link.ts calls it.
import { mkdirSync, writeFileSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { ENTRY_HOOK, LIBRARIES_FILE } from "@fnq/guest/channel";
import { build, type OutputChunk, type OutputOptions, type Plugin } from "rolldown";

const root = join(import.meta.dirname, "..");
const source = join(root, "packages/guest/src");

/** The modules that many runs use. With what they import eagerly, they are in the script that every isolate holds. */
const BUILT_IN = [
  "isolate/boot.ts",
  "isolate/calls.ts",
  "isolate/reused.ts",
  "agent/globals.ts",
  "node/buffer.ts",
  "node/crypto.ts",
  "node/modules.ts",
  "packages/bundle.ts",
  "web/base64.ts",
  "web/crypto.ts",
  "web/dom-exception.ts",
  "web/fetch.ts",
  "web/headers.ts",
  "web/text.ts",
  "web/timers.ts",
  "web/url.ts",
];

/** What the packages that were ported from Node get when they require one of its modules. */
const MODULES_FOR_PACKAGES = new Map([
  ["abort-controller", "web/abort.ts"],
  ["buffer", "node/buffer.ts"],
  ["events", "node/events.ts"],
  ["process/", "node/process.ts"],
  ["string_decoder/", "node/string-decoder.ts"],
  ["util/", "node/util-for-assert.ts"],
]);

const importOf = (name: string, file: string): string =>
  `import { ${name} } from ${JSON.stringify(join(source, file))};`;

/** Declarations that go before the files in a package's folder, to give it other globals than the author's. */
const PRELUDES = new Map([
  ["event-target-shim", importOf("Object, window", "web/event-shim-globals.ts")],
  ["urlpattern-polyfill", importOf("URL", "web/url.ts")],
  ["assert/build/internal/util", 'const Object = require("util/").objectForComparing;'],
  ["assert", 'const { process } = require("process/");'],
]);

const LAZY_IMPORT = /^import \* as (\w+) from ("[^"]+") with \{ lazy: "true" \};/gm;

const chunkName = (file: string): string => `${relative(source, file).replace(/\.ts$/, "").replace(/\W+/g, "_")}.js`;

const lazyImports: Plugin = {
  name: "lazy-imports",
  transform(code, file) {
    if (!file.startsWith(source) || !code.match(LAZY_IMPORT)) return null;
    return (
      importOf("lazily as $lazily", "isolate/lazy.ts") +
      code.replace(LAZY_IMPORT, "const $1 = $$lazily(() => require($2));")
    );
  },
  resolveId(specifier, importer, { kind }) {
    const ours = importer?.startsWith(source) ? join(importer, "..", specifier) : MODULES_FOR_PACKAGES.get(specifier);
    if (kind !== "require-call" || !ours) return null;
    const id = resolve(source, ours);
    this.emitFile({ type: "chunk", id, fileName: chunkName(id), preserveSignature: "allow-extension" });
    return { id: `./${chunkName(id)}`, external: "absolute" };
  },
};

const preludes: Plugin = {
  name: "preludes",
  transform(code, file) {
    const [, prelude] = PRELUDES.entries().find(([folder]) => file.includes(`/node_modules/${folder}/`)) ?? [];
    return prelude ? prelude + code : null;
  },
};

/** The bundler exports each name through a getter, and defining those takes a twentieth of a context's set-up. */
const constantsAsValues: Plugin = {
  name: "constants-as-values",
  renderChunk: (code) =>
    code.replace(
      /Object\.defineProperty\(exports, ["']([\w$]+)["'], \{\s*enumerable: true,\s*get: function\s*\(\) \{\s*return ([\w$]+);\s*\}\s*\}\);/g,
      (getter, name: string, local: string) =>
        new RegExp(String.raw`\b(?:let|var) ${RegExp.escape(local)}\b`).test(code)
          ? getter
          : `exports.${name} = ${local};`,
    ),
};

async function bundle(entry: string, options?: OutputOptions): Promise<OutputChunk[]> {
  const { output } = await build({
    cwd: root,
    input: join(source, entry),
    platform: "browser",
    plugins: [lazyImports, preludes, constantsAsValues],
    write: false,
    output: {
      format: "cjs",
      exports: "named",
      esModule: false,
      generatedCode: { symbols: false },
      strict: false,
      comments: false,
      // One character beyond Latin-1 would double the size of the copy in each isolate.
      minify: { compress: false, mangle: { keepNames: true }, codegen: { asciiOnly: true } },
      ...options,
    },
  });
  return output.filter((file) => file.type === "chunk");
}

const boot = chunkName(join(source, "isolate/boot.ts"));
const chunks = await bundle("isolate/boot.ts", {
  entryFileNames: boot,
  chunkFileNames: "[name]-[hash:6].js",
  // All that a new context needs, in one piece.
  codeSplitting: { groups: [{ name: "core", test: /isolate[\\/]boot\.ts$/ }] },
});

// A set that grows while it is walked. A chunk's `imports` also list its lazy ones, which start with "./".
const builtIn = new Set(BUILT_IN.map((file) => chunkName(join(source, file))));
for (const name of builtIn) {
  for (const imported of chunks.find((chunk) => chunk.fileName === name)?.imports ?? []) builtIn.add(imported);
}

const asFunction = ({ code }: OutputChunk): string => `function(exports,require){"use strict";${code}}`;
const cases = chunks
  .filter((chunk) => builtIn.has(chunk.fileName))
  .map((chunk) => `case "./${chunk.fileName}":return ${asFunction(chunk)};`);
const libraries = chunks
  .filter((chunk) => !builtIn.has(chunk.fileName))
  .map((chunk) => [`./${chunk.fileName}`, `(${asFunction(chunk)})`]);

// The script's value is the guest's entry point, so that nothing of it stays on the global object.
const [linker] = await bundle("isolate/link.ts");
const script = `let ${ENTRY_HOOK};((exports)=>{"use strict";${linker?.code};return exports.link})({})((name)=>{switch(name){${cases.join("\n")}}},"./${boot}")`;

mkdirSync(join(root, "dist"), { recursive: true });
writeFileSync(join(root, "dist/isolate-guest.js"), script);
writeFileSync(join(root, "dist", LIBRARIES_FILE), JSON.stringify(Object.fromEntries(libraries)));
