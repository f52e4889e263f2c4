import type { Credentials, RunSpec } from "@fnq/engine";
import type { CheckResult } from "@fnq/protocol";
import type { Compilation, Source } from "./compilation.ts";

interface CheckRequest {
  spec: RunSpec;
  credentials: Credentials;
  namesGiven: boolean;
  workflow?: object;
}

/** What the compiler needs of a run: its code and the names of its inputs. */
export function sourceOf(spec: RunSpec, { env }: Credentials): Source {
  const { code, language, profile, blockNames, paramNames, failedBlocks, sim } = spec;
  const names = {
    blocks: blockNames,
    params: paramNames,
    env: Object.keys(env),
    failedBlocks,
    blocksWithoutOutput: sim?.blocksWithoutOutput,
  };
  return { code, language, profile, bothSyntaxes: sim && true, names };
}

/** A check judges references, and calls of APIs, only when its request gave names for them. */
export function sourceToCheck({ spec, credentials, namesGiven, workflow }: CheckRequest): Source {
  const { names, ...source } = sourceOf(spec, credentials);
  return {
    ...source,
    names: names && namesGiven ? { ...names, moreBlocks: workflow !== undefined } : undefined,
    check: { apis: credentials.apis && Object.keys(credentials.apis) },
  };
}

export function checkResult({ engine, diagnostics, warnings, references }: Compilation): CheckResult {
  return { ok: diagnostics.length === 0, engine, diagnostics, ...(warnings.length > 0 && { warnings }), references };
}
