import type { Program, Source, Translation } from "../compilation.ts";
import { variablesReadFromProcess } from "../mistakes/process-env.ts";
import type { References } from "../references/references.ts";
import { applyAgentRules } from "./agent-rules.ts";
import { bindReferences } from "./bind-references.ts";
import { unwrapExports } from "./exports.ts";
import { bindImports, type Imports } from "./imports.ts";
import { packageImports, refusedImports } from "./isolate-imports.ts";
import { markStatements } from "./marks.ts";
import { reportFence, reportNeverCalled, reportUnknownApis, reportUnknownTools } from "./mistakes.ts";
import { Syntax } from "./parser.ts";
import { prepareForReuse } from "./reusable.ts";
import { explainParseError } from "./syntax-error.ts";
import { Unit } from "./unit.ts";

const GIVEN_NAMES = ["params", "environmentVariables"];

export function translateJavaScript(code: string, source: Source, references: References): Translation {
  try {
    return translate(new Unit(code, new Syntax(code, source.profile, references)), source, references);
  } catch (error) {
    return { engine: "isolate", problems: [explainParseError(error, code, source, references)] };
  }
}

function translate(unit: Unit, source: Source, references: References): Translation {
  const { code, problems } = unit;
  const { profile, check } = source;
  if (code.startsWith("#!")) unit.rewrite.replace({ start: 0, end: 2 }, "//");
  reportFence(unit);
  for (const node of unit.syntax.all("MetaProperty")) {
    if (node.meta.name === "import") unit.report("syntax_error", node, "import.meta is not available in a function.");
  }
  if (check?.apis) reportUnknownApis(unit, check.apis);
  if (check?.tools) reportUnknownTools(unit, check.tools);
  const imports = bindImports(unit, profile);
  if (profile === "agent") return { engine: "isolate", problems, program: wrapModule(unit, imports.prologue) };

  const program = wrapBody(unit, imports, references);
  reportNeverCalled(unit);
  problems.push(...variablesReadFromProcess(code, source, references.used().env));
  if (profile === "tool") return { engine: "isolate", problems, program };

  const { sites } = imports;
  const { packages = [], importsEngine = "sandbox", engine = sites.length > 0 ? importsEngine : "isolate" } = source;
  const refused = refusedImports(sites, packages);
  if (engine === "sandbox") return { engine, isolateWouldDo: refused.length === 0, problems, program };
  return {
    engine,
    problems: [...problems, ...refused],
    program: { ...program, packageImports: packageImports(sites, packages) },
  };
}

function wrapBody(unit: Unit, imports: Imports, references: References): Program {
  const { syntax, rewrite } = unit;
  for (const node of syntax.all("ExportDefaultDeclaration", "ExportNamedDeclaration", "ExportAllDeclaration")) {
    unit.report("syntax_error", node, "A function body cannot export. Use return, or the agent profile for a module.");
  }
  bindReferences(unit, references);
  markStatements(unit, syntax.tree, imports.sites.length > 0);
  // A parameter cannot be declared again with let or const, so it steps aside.
  const parameters = GIVEN_NAMES.map((name) => (syntax.lexicalNames.has(name) ? `${rewrite.runtime}_${name}` : name));
  const { runtime } = rewrite;
  const head = `function (${parameters.join(", ")}) {\n`;
  const program = rewrite.finish(`async function (${runtime}) { ${imports.prologue} return (async ${head}`, "\n}) }");
  if (!prepareForReuse(unit, imports.sites)) return program;
  const strict = `async function (${runtime}) { "use strict"; ${imports.prologue} return ${runtime}.guards.entry(${head}`;
  return { ...program, reusableSource: rewrite.finish(strict, "\n}) }").source };
}

function wrapModule(unit: Unit, imports: string): Program {
  const entry = unwrapExports(unit);
  if (!entry) {
    const example = "export default async function (params, context) { … }";
    unit.report("syntax_error", { start: 0 }, `An agent function needs a default export, as in: ${example}`);
  }
  applyAgentRules(unit);
  markStatements(unit, entry?.node);
  const { runtime } = unit.rewrite;
  const handOver = `return ${runtime}.mark(${entry?.node?.start ?? 0}, ${entry?.name})`;
  return unit.rewrite.finish(`async function (${runtime}) { "use strict"; ${imports}\n`, `\n;${handOver} }`);
}
