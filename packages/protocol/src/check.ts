import type { Warning } from "./warning.ts";

export const DIAGNOSTIC_CODES = [
  "syntax_error",
  "unknown_reference",
  "import_not_allowed",
  "blocked_name",
  "builtin_write",
  "unknown_api",
  "unknown_tool",
] as const;

/** The answer of the save-time check. */
export interface CheckResult {
  ok: boolean;
  engine: "isolate" | "sandbox";
  /** For code that needs a sandbox: whether some connected worker has one. Absent when no worker is connected. */
  sandbox?: boolean;
  /** Present when the code goes to a sandbox, and an isolate has all that it imports. `engine` sends it there. */
  isolateWouldDo?: true;
  diagnostics: { code: (typeof DIAGNOSTIC_CODES)[number]; message: string; line: number; column: number }[];
  /** Absent when there are none. They leave `ok` true. */
  warnings?: Warning[];
  references: { blocks: string[]; env: string[] };
}
