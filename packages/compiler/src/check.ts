import type { Credentials, RunSpec } from "@fnq/engine";
import type { CheckResult } from "@fnq/protocol";
import type { Compilation, Source } from "./compilation.ts";

interface CheckRequest {
  spec: RunSpec;
  credentials: Credentials;
  namesGiven: boolean;
  workflow?: object;
}

/** What the compiler needs of a run: its code, and the names of its inputs and packages. */
export function sourceOf(spec: RunSpec, { env }: Credentials, importsEngine?: Source["importsEngine"]): Source {
  const { code, language, profile, engine, packages, blockNames, paramNames, failedBlocks, sim } = spec;
  const names = {
    blocks: blockNames,
    params: paramNames,
    env: Object.keys(env),
    failedBlocks,
    blocksWithoutOutput: sim?.blocksWithoutOutput,
  };
  return { code, language, profile, engine, importsEngine, packages, bothSyntaxes: sim && true, names };
}

/** A check judges references, and calls of APIs and tools, only when its request gave names for them. */
export function sourceToCheck(
  { spec, credentials, namesGiven, workflow }: CheckRequest,
  importsEngine?: Source["importsEngine"],
): Source {
  const { names, ...source } = sourceOf(spec, credentials, importsEngine);
  return {
    ...source,
    names: names && namesGiven ? { ...names, moreBlocks: workflow !== undefined } : undefined,
    check: { apis: credentials.apis && Object.keys(credentials.apis), tools: spec.tools },
  };
}

export function checkResult({ engine, isolateWouldDo, diagnostics, warnings, references }: Compilation): CheckResult {
  return {
    ok: diagnostics.length === 0,
    engine,
    ...(isolateWouldDo && { isolateWouldDo }),
    diagnostics,
    ...(warnings.length > 0 && { warnings }),
    references,
  };
}
