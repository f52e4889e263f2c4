import { EXIT } from "../usage.ts";
import { chooseBackend } from "./choose-backend.ts";
import type { FunctionOptions } from "./options.ts";
import { describeProblem, describeWarning, printJson } from "./report.ts";
import { displayName, readRequest } from "./request.ts";

/** `fnq check`. Resolves to the exit status. */
export async function check(file: string | undefined, options: FunctionOptions): Promise<number> {
  const request = await readRequest(file, options);
  const result = await (await chooseBackend(options)).check(request);
  const name = displayName(file);
  const lines = request.code.split(/\r\n?|\n/);
  const { diagnostics, warnings = [] } = result;
  if (options.json) printJson(result);
  else {
    for (const found of diagnostics)
      console.error(describeProblem(name, { ...found, lineText: lines[found.line - 1] }));
    for (const warning of warnings) console.error(describeWarning(name, warning, request.code));
    const verdict = warnings.length > 0 ? "no errors" : "no problems";
    const offer = result.isolateWouldDo ? " With --engine isolate it needs none." : "";
    if (result.ok) console.log(`${name}: ${verdict} found. It runs in the ${result.engine}.${offer}`);
  }
  return result.ok ? EXIT.ok : EXIT.failed;
}
