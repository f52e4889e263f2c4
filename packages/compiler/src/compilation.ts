import type { Binding } from "@fnq/engine";
import type { Language, Profile } from "@fnq/protocol";

/** The names that references can resolve to. */
export interface Names {
  blocks: string[];
  env: string[];
  params: string[];
}

/** Everything that a compilation depends on. It never holds an input's value. */
export interface Source {
  code: string;
  language: Language;
  profile: Profile;
  /** References of the workflow and the tool profile both work, as existing executors expect. */
  bothSyntaxes?: boolean;
  /** Without them, references are listed but not judged. */
  names?: Names;
}

export interface Diagnostic {
  code: "syntax_error" | "unknown_reference" | "import_not_allowed" | "blocked_name" | "builtin_write";
  message: string;
  line: number;
  column: number;
}

/** A diagnostic before its offset has become a line and a column. */
export interface Problem extends Pick<Diagnostic, "code" | "message"> {
  offset: number;
}

/** One edit: where it lies in the program, and what it replaced in the author's code. */
export interface Segment {
  start: number;
  end: number;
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
  segments: Segment[];
  /** The global through which a Python program reads its bindings. */
  runtime?: string;
}

/** What one language's front end makes of a source. */
export interface Translation {
  engine: "isolate" | "sandbox";
  problems: Problem[];
  program?: Program;
}

export interface Compilation {
  engine: "isolate" | "sandbox";
  /** In the order of the code. */
  diagnostics: Diagnostic[];
  references: { blocks: string[]; env: string[] };
  /** Absent when a diagnostic {@link stopsRun}. */
  program?: Program;
}

type FatalCode = Exclude<Diagnostic["code"], "blocked_name" | "builtin_write">;

/** Whether the run fails before it starts. The other kinds throw only if the code gets there. */
export function stopsRun<Found extends Pick<Diagnostic, "code">>(found: Found): found is Found & { code: FatalCode } {
  return found.code !== "blocked_name" && found.code !== "builtin_write";
}
