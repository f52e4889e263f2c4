import type { Program, Source, Translation } from "../compilation.ts";
import type { References } from "../references.ts";
import { applyAgentRules } from "./agent-rules.ts";
import { bindReferences } from "./bind-references.ts";
import { unwrapExports } from "./exports.ts";
import { bindImports } from "./imports.ts";
import { markStatements } from "./marks.ts";
import { Syntax } from "./parser.ts";
import { prepareForReuse } from "./reusable.ts";
import { Unit } from "./unit.ts";

const GIVEN_NAMES = ["params", "environmentVariables"];
const TOO_DEEP = "The code nests too deeply to be compiled.";
const REFERENCE_FORMS = {
  workflow: "A reference has the form <block.field[0]>, with no quotes or expressions inside.",
  tool: "In the tool profile, a reference has the form {{block.field[0]}}.",
  agent: "An agent function has no references: its inputs are its arguments.",
};

export function translateJavaScript(code: string, { profile }: Source, references: References): Translation {
  try {
    const unit = new Unit(code, new Syntax(code, profile === "agent" ? "module" : "body", references));
    if (code.startsWith("#!")) unit.rewrite.replace({ start: 0, end: 2 }, "//");
    for (const node of unit.syntax.all("MetaProperty")) {
      if (node.meta.name === "import") unit.report("syntax_error", node, "import.meta is not available in a function.");
    }
    const imports = bindImports(unit, profile);
    const program =
      profile === "agent" ? wrapModule(unit, imports.prologue) : wrapBody(unit, imports.prologue, references);
    return { engine: profile === "workflow" && imports.any ? "sandbox" : "isolate", problems: unit.problems, program };
  } catch (error) {
    if (!(error instanceof Error) || !["SyntaxError", "RangeError"].includes(error.name)) throw error;
    const tooDeep = error.name === "RangeError" || error.message.startsWith("Not enough stack space");
    const offset = "pos" in error ? Number(error.pos) : 0;
    const said = error.message.replace(/ \(\d+:\d+\)$/, "");
    const hint = said === "Unexpected token" && code[offset] === "<" ? `. ${REFERENCE_FORMS[profile]}` : "";
    return {
      engine: "isolate",
      problems: [{ code: "syntax_error", message: tooDeep ? TOO_DEEP : said + hint, offset }],
    };
  }
}

function wrapBody(unit: Unit, imports: string, references: References): Program {
  const { syntax, rewrite } = unit;
  for (const node of syntax.all("ExportDefaultDeclaration", "ExportNamedDeclaration", "ExportAllDeclaration")) {
    unit.report("syntax_error", node, "A function body cannot export. Use return, or the agent profile for a module.");
  }
  bindReferences(unit, references);
  markStatements(unit, syntax.tree);
  // A parameter cannot be declared again with let or const, so it steps aside.
  const parameters = GIVEN_NAMES.map((name) => (syntax.lexicalNames.has(name) ? `${rewrite.runtime}_${name}` : name));
  const { runtime } = rewrite;
  const head = `function (${parameters.join(", ")}) {\n`;
  const program = rewrite.finish(`async function (${runtime}) { ${imports} return (async ${head}`, "\n}) }");
  if (!prepareForReuse(unit)) return program;
  const strict = `async function (${runtime}) { "use strict"; return ${runtime}.guards.entry(${head}`;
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
