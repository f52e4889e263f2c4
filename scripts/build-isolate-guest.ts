// The guest is one script, which most runs evaluate in a new context. Bundled in one pass, it would set up
// the exports of every library each time. So it is first split into CommonJS chunks, and then those
// are joined, which leaves each as a function that costs nothing until it is called.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { BULKY_LIBRARIES, ENTRY_HOOK } from "@fnq/guest/channel";
import { build, type Plugin } from "rolldown";

const root = join(import.meta.dirname, "..");
const chunks = join(root, `dist/guest-chunks-${process.pid}`);

const librariesAsChunks: Plugin = {
  name: "libraries-as-chunks",
  async resolveId(source, importer, { kind }) {
    if (kind !== "require-call" || !importer?.endsWith("library.ts")) return null;
    const fileName = `${source.replace(/\W+/g, "_")}.cjs`;
    const resolved = await this.resolve(source, importer);
    this.emitFile({ type: "chunk", id: resolved?.id ?? source, fileName, preserveSignature: "allow-extension" });
    return { id: `./${fileName}`, external: "absolute" };
  },
};

/** The bundler exports each name through a getter, and defining those takes a twentieth of a context's set-up. */
const constantsAsValues: Plugin = {
  name: "constants-as-values",
  renderChunk: (code) =>
    code.replace(
      /Object\.defineProperty\(exports, ["'](\w+)["'], \{\s*enumerable: true,\s*get: function\s*\(\) \{\s*return ([\w$]+);\s*\}\s*\}\);/g,
      (getter, name: string, local: string) =>
        new RegExp(String.raw`\b(?:let|var) ${RegExp.escape(local)}\b`).test(code)
          ? getter
          : `exports.${name} = ${local};`,
    ),
};

await build({
  cwd: root,
  input: "packages/guest/src/isolate/boot.ts",
  platform: "browser",
  plugins: [librariesAsChunks, constantsAsValues],
  output: {
    dir: chunks,
    format: "cjs",
    entryFileNames: "boot.cjs",
    chunkFileNames: "[name]-[hash].cjs",
    // All that the first script needs, in one piece.
    codeSplitting: { groups: [{ name: "core", test: /isolate[\\/]boot\.ts$/ }] },
    esModule: false,
    generatedCode: { symbols: false },
  },
});

/** Bundles a script whose value is its exports, so that nothing of it stays on the global object. */
function buildScript(input: string, name: string, { before = "", after = "" } = {}): Promise<unknown> {
  return build({
    cwd: join(root, "packages/guest"),
    input,
    platform: "browser",
    output: {
      file: join(root, "dist", name),
      format: "cjs",
      exports: "named",
      // One character beyond Latin-1 would double the size of the copy in each isolate.
      minify: { compress: false, mangle: { keepNames: true }, codegen: { asciiOnly: true } },
      intro: `${before}(() => { "use strict"; const exports = {};`,
      outro: `return exports; })()${after}`,
      strict: false,
      comments: false,
    },
  });
}

await buildScript(join(chunks, "boot.cjs"), "isolate-guest.js", { before: `let ${ENTRY_HOOK}; `, after: ".enter" });
rmSync(chunks, { recursive: true });
for (const name of BULKY_LIBRARIES) await buildScript(name, `isolate-${name}.js`);
