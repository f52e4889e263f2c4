import type { CheckResult, Credentials, RunSpec } from "@fnq/protocol/plain";
import type { Compilation, Source } from "./compilation.ts";

/** What the compiler needs of a run: its code and the names of its inputs. */
export function sourceOf({ code, language, profile, blockNames, paramNames }: RunSpec, { env }: Credentials): Source {
  return { code, language, profile, names: { blocks: blockNames, params: paramNames, env: Object.keys(env) } };
}

export function checkResult({ engine, diagnostics, references }: Compilation): CheckResult {
  return { ok: diagnostics.length === 0, engine, diagnostics, references };
}
