// Builds the page into dist/playground, from where the API serves it.
import { copyFile, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { distFile } from "@fnq/assets";
import { build } from "rolldown";

const STYLES = ["theme", "controls", "layout", "outcome", "runs", "editor"];

const source = (name: string): string => join(import.meta.dirname, "src", name);
const built = (name: string): string => distFile(join("playground", name));

await build({
  input: source("main.ts"),
  platform: "browser",
  moduleTypes: { ".fn.js": "text", ".fn.py": "text" },
  output: { file: built("main.js"), format: "esm", minify: true },
});

const styles = await Promise.all(STYLES.map((name) => readFile(source(`styles/${name}.css`), "utf8")));
await writeFile(built("style.css"), styles.join("\n"));
for (const name of ["index.html", "icon.svg"]) await copyFile(source(name), built(name));
