export * from "./compilation.ts";
export { compile } from "./compile.ts";
export { Compiler } from "./compiler.ts";
export { Lines } from "./lines.ts";
export { diagnosticError, locateError } from "./locate-error.ts";
export { checkResult, sourceOf, sourceToCheck } from "./check.ts";
export { locatePythonError } from "./python/locate-error.ts";
export { mentionedBlockKeys } from "./references/grammar.ts";
