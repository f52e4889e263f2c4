import { EXIT } from "../usage.ts";
import type { FunctionOptions } from "./options.ts";
import { placeFor } from "./place.ts";
import { describeProblem, printJson } from "./report.ts";
import { displayName, readRequest } from "./request.ts";

/** `fnq check`. Resolves to the exit status. */
export async function check(file: string | undefined, options: FunctionOptions): Promise<number> {
  const request = await readRequest(file, options);
  const result = await (await placeFor(options)).check(request);
  const name = displayName(file);
  const lines = request.code.split(/\r\n?|\n/);
  const caveat = request.language === "python" ? " Python's syntax is checked only when it runs." : "";
  if (options.json) printJson(result);
  else if (result.ok) console.log(`${name}: no problems found. It runs in the ${result.engine}.${caveat}`);
  else {
    for (const found of result.diagnostics) {
      console.error(describeProblem(name, { ...found, lineText: lines[found.line - 1] }));
    }
  }
  return result.ok ? EXIT.ok : EXIT.failed;
}
