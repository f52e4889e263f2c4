// Packages are installed without their scripts. One that relies on its script, to build an addon or to download a
// program, then fails with an error about some file, which says nothing of the cause.
import { existsSync, readFileSync } from "node:fs";

/** The folder and the name of each package that a text mentions, in a stack frame or a message. */
const PACKAGE_FOLDER = /(?:\/[\w.@+-]+){0,30}\/node_modules\/((?:@[\w.-]+\/)?\w[\w.-]*)/g;
/** Many packages have a script that they can do without, so not every error of theirs is put down to it. */
const ABOUT_A_FILE =
  /ENOENT|\.node\b|binding|binary|native|install|rebuild|generate|(?:not|n't) (?:be )?(?:f[io]u?nd|load|locate)/i;
const WHILE_LOADING = /\bat (?:Module\._compile|ModuleJob\.run) /;
const MAX_CHARS = 20_000;

function hasInstallScript(folder: string): boolean {
  try {
    const { scripts = {} } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8")) as { scripts?: object };
    // For a package with this file, npm runs node-gyp without being asked.
    return (
      ["preinstall", "install", "postinstall"].some((name) => name in scripts) || existsSync(`${folder}/binding.gyp`)
    );
  } catch {
    return false;
  }
}

/** A sentence to add to the message of an error that may come of a skipped script. For any other it is empty. */
export function installScriptAdvice({ message, stack = "" }: { message: string; stack?: string }): string {
  const text = `${message.slice(0, MAX_CHARS)}\n${stack.slice(-MAX_CHARS)}`;
  if (!ABOUT_A_FILE.test(message) && !WHILE_LOADING.test(stack)) return "";
  const [, name] = [...text.matchAll(PACKAGE_FOLDER)].find(([folder]) => hasInstallScript(folder)) ?? [];
  if (name === undefined) return "";
  const advice =
    `\nThe package '${name}' has an install script, which it probably needs, and install scripts are never run here. ` +
    "Use a package that comes with its binaries, or one in plain JavaScript or WebAssembly.";
  return message.includes(advice) ? "" : advice;
}
