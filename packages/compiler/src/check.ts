import type { Credentials, RunSpec } from "@fnq/engine";
import type { CheckResult } from "@fnq/protocol";
import type { Compilation, Source } from "./compilation.ts";

/** What the compiler needs of a run: its code and the names of its inputs. */
export function sourceOf(spec: RunSpec, { env }: Credentials): Source {
  const { code, language, profile, blockNames, paramNames, sim } = spec;
  const names = { blocks: blockNames, params: paramNames, env: Object.keys(env) };
  return { code, language, profile, bothSyntaxes: sim && true, names };
}

/** A check judges references only when its request gave names for them. */
export function sourceToCheck(request: { spec: RunSpec; credentials: Credentials; namesGiven: boolean }): Source {
  const source = sourceOf(request.spec, request.credentials);
  return request.namesGiven ? source : { ...source, names: undefined };
}

export function checkResult({ engine, diagnostics, references }: Compilation): CheckResult {
  return { ok: diagnostics.length === 0, engine, diagnostics, references };
}
