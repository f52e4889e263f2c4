import type { Source, Translation } from "../compilation.ts";
import { explainParseError } from "../javascript/syntax-error.ts";
import { translateJavaScript } from "../javascript/translate.ts";
import type { References } from "../references/references.ts";
import { eraseTypes } from "./erase.ts";
import type { Erasure } from "./erasure.ts";
import { parseTypeScript } from "./parser.ts";

/**
 * Erases the types, and compiles the JavaScript that is left like any other. It therefore runs in the same places
 * and at the same speed. The erasure's edits lead every position back to the TypeScript.
 */
export function translateTypeScript(code: string, source: Source, references: References): Translation {
  let erasure: Erasure;
  try {
    erasure = eraseTypes(code, parseTypeScript(code, source.profile, references));
  } catch (error) {
    return { engine: "isolate", problems: [explainParseError(error, code, source, references)] };
  }
  if (erasure.problems.length > 0) return { engine: "isolate", problems: erasure.problems };
  const javaScript = erasure.rewrite.finish("", "");
  return { ...translateJavaScript(javaScript.source, source, references), erasure: javaScript.segments };
}
