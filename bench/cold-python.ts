// The usual way to confine Python: a new interpreter in a new sandbox, for each run.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { bubblewrap } from "../packages/sandbox/src/local/bubblewrap.ts";
import { findToolchain } from "../packages/sandbox/src/local/toolchain.ts";

/** The function that warm runs are to be timed with. */
export const SMALL_PYTHON_FUNCTION = "import json\nreturn json.loads('{\"n\": 1}')['n'] + 1";

const SCRIPT = `def function():\n${SMALL_PYTHON_FUNCTION.replaceAll(/^/gm, "    ")}\nprint(function())`;

let command: Promise<ReturnType<typeof bubblewrap>> | undefined;

/** The time of one cold run, with the Python and the mounts of the local sandbox. */
export async function coldPythonMs(): Promise<number> {
  command ??= findToolchain(process.env.LOCAL_SANDBOX_PYTHON).then((tools) =>
    bubblewrap(tools, [], [tools.python, "-I", "-c", SCRIPT]),
  );
  const { program, args, options } = await command;
  const startedAt = performance.now();
  const { stdout } = await promisify(execFile)(program, args, options);
  const ms = performance.now() - startedAt;
  if (stdout !== "2\n") throw new Error(`The cold run printed ${JSON.stringify(stdout)}.`);
  return ms;
}
