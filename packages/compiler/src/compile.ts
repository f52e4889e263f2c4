import { type Compilation, type Diagnostic, isWarning, type Problem, type Source, stopsRun } from "./compilation.ts";
import { translateJavaScript } from "./javascript/translate.ts";
import { Lines, withoutByteOrderMark } from "./lines.ts";
import { translatePython } from "./python/translate.ts";
import { References } from "./references/references.ts";
import { originalOffset } from "./rewrite.ts";
import { translateTypeScript } from "./typescript/translate.ts";

const MAX_DIAGNOSTICS = 100;
const MAX_WARNINGS = 10;
const FRONT_ENDS = { javascript: translateJavaScript, typescript: translateTypeScript, python: translatePython };

/** Compiles and checks a function. Runs and save-time checks both use this, so they cannot disagree. */
export function compile(source: Source): Compilation {
  const code = withoutByteOrderMark(source.code);
  const references = new References(source);
  const { engine, isolateWouldDo, erasure, program, ...translation } = FRONT_ENDS[source.language](
    code,
    source,
    references,
  );
  const problems = [...translation.problems, ...references.problems];

  const lines = new Lines(code);
  const located = <Found extends Problem>(found: Found[]) =>
    found
      .toSorted((a, b) => a.offset - b.offset)
      .map(({ offset, ...rest }) => ({ ...rest, ...lines.position(originalOffset(erasure, offset)) }));
  const fatal = problems.filter(stopsRun);
  const others = problems.filter((problem) => !stopsRun(problem) && !isWarning(problem));
  return {
    engine,
    isolateWouldDo,
    diagnostics: located([...fatal, ...others].slice(0, MAX_DIAGNOSTICS)) as Diagnostic[],
    warnings: located(problems.filter(isWarning).slice(0, MAX_WARNINGS)),
    references: references.used(),
    program: program && fatal.length === 0 ? { ...program, erasure } : undefined,
  };
}
