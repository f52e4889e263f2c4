import { type Compilation, type Source, stopsRun, type Translation } from "./compilation.ts";
import { translateJavaScript } from "./javascript/translate.ts";
import { Lines, withoutByteOrderMark } from "./lines.ts";
import { translatePython } from "./python/translate.ts";
import { References } from "./references.ts";

const MAX_DIAGNOSTICS = 100;

/** Compiles and checks a function. Runs and save-time checks both use this, so they cannot disagree. */
export function compile(source: Source): Compilation {
  const code = withoutByteOrderMark(source.code);
  const references = new References(source);
  const { engine, problems, program }: Translation =
    source.language === "python" ? translatePython(code, references) : translateJavaScript(code, source, references);

  const fatal = problems.filter(stopsRun);
  const lines = new Lines(code);
  const diagnostics = [...fatal, ...problems.filter((problem) => !stopsRun(problem))]
    .slice(0, MAX_DIAGNOSTICS)
    .sort((a, b) => a.offset - b.offset)
    .map(({ code, message, offset }) => ({ code, message, ...lines.position(offset) }));
  return { engine, diagnostics, references: references.used(), program: fatal.length > 0 ? undefined : program };
}
