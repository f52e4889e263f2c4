import { execFile } from "node:child_process";
import { accessSync, constants, existsSync, realpathSync, statSync } from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import { promisify } from "node:util";

/** The programs of the worker's machine that a sandbox is made of. Paths are real. */
export interface Toolchain {
  bubblewrap: string;
  python: string;
  pythonVersion: string;
  node: string;
  npm: string | undefined;
  /** The host's user that sandboxes run as, when the worker is root. */
  user: number | undefined;
}

/** As root, limits on processes are ignored, and parts of /proc can be written. */
const NOBODY = 65_534;
const DESCRIBE_PYTHON = "import sys; print(*sys.version_info[:2], sys._base_executable)";

function onPath(name: string): string[] {
  const folders = (process.env.PATH ?? "").split(delimiter).filter(Boolean);
  return [...new Set(folders.map((folder) => resolve(folder, name)))].filter((path) => {
    try {
      accessSync(path, constants.X_OK);
      return true;
    } catch {
      return false;
    }
  });
}

/** The highest folder above `path` that other users cannot enter, such as root's home. */
export function closedFolderAbove(path: string): string | undefined {
  const parent = dirname(path);
  if (parent === path) return undefined;
  return closedFolderAbove(parent) ?? (statSync(parent).mode & constants.S_IXOTH ? undefined : parent);
}

/** A `python3` may be a version manager's script or a virtual environment's link, so it is asked what it is. */
async function describePython(command: string): Promise<Pick<Toolchain, "python" | "pythonVersion"> | undefined> {
  const answer = await promisify(execFile)(command, ["-I", "-S", "-c", DESCRIBE_PYTHON], { timeout: 10_000 }).catch(
    () => undefined,
  );
  const [, minor, path] = /^3 (\d+) (.+)/.exec(answer?.stdout ?? "") ?? [];
  return path && Number(minor) >= 10 ? { python: realpathSync(path), pythonVersion: `3.${minor}` } : undefined;
}

/** Rejects with the reason why there can be no local sandbox. */
export async function findToolchain(chosenPython: string | undefined): Promise<Toolchain> {
  if (process.platform !== "linux") throw new Error("it needs Linux.");
  const [bubblewrap] = onPath("bwrap");
  if (!bubblewrap) throw new Error("bubblewrap (bwrap) is not on PATH.");
  const user = process.getuid?.() === 0 ? NOBODY : undefined;

  // One that the sandbox's user can reach comes first.
  const isClosed = (path: string): number => Number(user !== undefined && closedFolderAbove(path) !== undefined);
  for (const command of chosenPython ? [chosenPython] : onPath("python3").sort((a, b) => isClosed(a) - isClosed(b))) {
    const python = await describePython(command);
    if (!python) continue;
    const node = realpathSync(process.execPath);
    const npm = [join(dirname(node), "npm"), ...onPath("npm")].find((path) => existsSync(path));
    return { ...python, bubblewrap: realpathSync(bubblewrap), node, npm: npm && realpathSync(npm), user };
  }
  throw new Error(
    chosenPython ? "LOCAL_SANDBOX_PYTHON is not a Python 3.10 or later." : "no Python 3.10 or later is on PATH.",
  );
}
