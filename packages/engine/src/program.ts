// What the compiler hands to a guest, and what a guest hands back.
import type { RunError } from "@fnq/protocol";

/** Where a reference's value lies: one of the run's inputs, then own keys. */
export type Path = [root: "blocks" | "params" | "env", ...keys: string[]];

/** One slot of the array that compiled code reads its references from. */
export type Binding =
  /** The value itself. `inString` says that the code only joins it to text, so a long integer can keep its digits. */
  | { value: Path; inString?: boolean }
  /** A string: the parts joined, each path as its text. */
  | { text: (string | Path)[] }
  /** Nothing: touching the slot throws this. */
  | { throws: { name: "ReferenceError" | "TypeError" | "EvalError"; message: string } };

/** The file name that the author's frames have in a stack. */
export const AUTHOR_FILE = "function.js";

/**
 * A JavaScript program's `source` is one expression: an async function that takes this and returns the
 * author's function. Its first line is the compiler's own, so the author's lines start at its second.
 */
export interface ProgramRuntime {
  refs: unknown[];
  require(specifier: string): unknown;
  import(specifier: string): Promise<unknown>;
  /** The namespace of a module that an `import` declaration names, which must export `names`. */
  link(specifier: string, names: string[], offset: number): Promise<unknown>;
  /** Returns `value`, noting that the statement at `offset` of the author's code returned or threw it. */
  mark(offset: number, value: unknown): unknown;
  /** Returns `value`. If that is a promise, its rejection is put down to `offset`. */
  watch(offset: number, value: unknown): unknown;
  /** Only in a reused context. */
  guards: ReuseGuards | undefined;
}

/** What a program calls in a reused context, so that it throws wherever it would differ from its original. */
export interface ReuseGuards {
  /** Makes the author's function throw instead of returning anything that `await` would call into. */
  entry(entry: (...inputs: unknown[]) => unknown): (...inputs: unknown[]) => unknown;
  /** Gives a strict function the `arguments` and `caller` that a sloppy one owns. To use them throws. */
  sloppyFunction(strict: Function): Function;
  /** A template tag. It returns `receiver` if that is an object, which sloppy code would leave as it is. */
  receiver(strings: unknown, receiver: unknown): unknown;
}

/** A failure as a guest reports it. Positions are still those of the compiled program. */
export interface GuestFailure extends Pick<RunError, "data" | "cause"> {
  code: "runtime_error" | "import_not_allowed" | "result_not_serializable" | "result_too_large" | "memory_limit";
  message: string;
  name?: string;
  stack?: string;
  /** From `mark`, for failures that have no stack. */
  offset?: number;
}

/** The limits that a guest applies itself, to fail early. Its host does not rely on that. */
export interface GuestLimits {
  stdoutChars: number;
  resultBytes: number;
  jsonDepth: number;
}
