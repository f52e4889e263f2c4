import type { Binding, PackageImport } from "@fnq/engine";
import { type CheckResult, type Language, type Profile, type Warning, WARNING_CODES } from "@fnq/protocol";

/** The names that references can resolve to. */
export interface Names {
  blocks: string[];
  env: string[];
  params: string[];
  /** A workflow's steps that did not succeed, each with a sentence that says why. */
  failedBlocks?: Record<string, string>;
  /** Those of `blocks` that Sim named and gave no output for. */
  blocksWithoutOutput?: string[];
  /** A workflow's steps may add to `blocks` by the time the code runs, so no block is unknown. */
  moreBlocks?: boolean;
}

/** Everything that a compilation depends on. It never holds an input's value. */
export interface Source {
  code: string;
  language: Language;
  profile: Profile;
  /** The request's choice, for workflow JavaScript. */
  engine?: "isolate" | "sandbox";
  /** Where code with imports goes when the request does not choose. A sandbox, by default. */
  importsEngine?: "isolate" | "sandbox";
  packages?: string[];
  /** References of the workflow and the tool profile both work, as Sim and Zelaxy expect. */
  bothSyntaxes?: boolean;
  /** Without them, references are listed but not judged. */
  names?: Names;
  /** Present for a save-time check, which also looks for what a run would find out by itself. */
  check?: { apis?: string[]; tools?: string[] };
}

export type Diagnostic = CheckResult["diagnostics"][number];

/** A diagnostic or a warning, before its offset has become a line and a column. */
export interface Problem {
  code: Diagnostic["code"] | Warning["code"];
  message: string;
  offset: number;
}

/** A part of the code, as offsets. */
export interface Span {
  start: number;
  end: number;
}

/** One edit: where it lies in the edited text, and what it replaced in the original. */
export interface Segment extends Span {
  originalStart: number;
  originalEnd: number;
}

export interface Program {
  source: string;
  /** The same program for a reused context, if it may be tried there. */
  reusableSource?: string;
  bindings: Binding[];
  /** Each binding as its author typed it, for error messages. */
  labels: string[];
  /** The edits that made `source` from the author's JavaScript or Python. */
  segments: Segment[];
  /** For TypeScript, the edits that made that JavaScript. */
  erasure?: Segment[];
  /** The global through which a Python program reads its bindings. */
  runtime?: string;
  /** What an isolate needs from the run's packages. */
  packageImports?: PackageImport[];
}

/** What one language's front end makes of a source. */
export interface Translation extends Pick<Program, "erasure">, Pick<Compilation, "engine" | "isolateWouldDo"> {
  problems: Problem[];
  program?: Program;
}

export interface Compilation {
  engine: "isolate" | "sandbox";
  /** For JavaScript that goes to a sandbox: whether an isolate has all that it imports by name. */
  isolateWouldDo?: boolean;
  /** In the order of the code, as the warnings are. */
  diagnostics: Diagnostic[];
  warnings: Warning[];
  references: { blocks: string[]; env: string[] };
  /** Absent when a diagnostic {@link stopsRun}. */
  program?: Program;
}

const FATAL_CODES = ["syntax_error", "unknown_reference", "import_not_allowed"] as const;

/** Whether the run fails before it starts. The other diagnostics throw only if the code gets there. */
export function stopsRun<Found extends Pick<Problem, "code">>(
  found: Found,
): found is Found & { code: (typeof FATAL_CODES)[number] } {
  return FATAL_CODES.some((code) => code === found.code);
}

export function isWarning(problem: Problem): problem is Problem & Pick<Warning, "code"> {
  return WARNING_CODES.some((code) => code === problem.code);
}
