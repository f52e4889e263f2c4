import { AUTHOR_FILE, type EngineResult } from "@fnq/engine";
import type { ErrorCause, RunError } from "@fnq/protocol";
import { type Compilation, type Program, stopsRun } from "./compilation.ts";
import { withAgentAdvice } from "./javascript/agent-rules.ts";
import { Lines, withoutByteOrderMark } from "./lines.ts";
import { withProcessAdvice } from "./mistakes/process-env.ts";
import { originalOffset } from "./rewrite.ts";

const V8_LINE_BREAKS = /\r\n?|[\n\u2028\u2029]/g;
const AUTHOR_FRAME = new RegExp(
  String.raw`^ +at (?:(.*) \(|(async )?)${AUTHOR_FILE.replace(".", "\\.")}:(\d+):(\d+)\)?$`,
);
const BINDING = /_fnq\d+\.refs\[(\d+)\]/g;
const MAX_FRAMES = 20;

/** The error of a run that its compilation stops. */
export function diagnosticError(code: string, { diagnostics }: Compilation): RunError | undefined {
  const found = diagnostics.find(stopsRun);
  if (!found) return undefined;
  const lineText = new Lines(withoutByteOrderMark(code)).text(found.line);
  return { ...found, name: found.code === "syntax_error" ? "SyntaxError" : undefined, lineText };
}

/** A copy of an error in which its message, and that of each of its causes, has been restated. */
export function withMessages<Failure extends ErrorCause>(
  error: Failure,
  restate: (message: string) => string,
): Failure {
  const { message, cause } = error;
  return { ...error, message: restate(message), ...(cause && { cause: withMessages(cause, restate) }) };
}

/** Restates an engine's error in the terms of the author's code, with the author's frames only. */
export function locateError(
  { code, profile }: { code: string; profile: string },
  program: Program,
  { offset, stack = "", ...error }: NonNullable<EngineResult["error"]>,
): RunError {
  const asTyped = (text: string): string =>
    text.replace(BINDING, (all, slot) => program.labels[Number(slot)] ?? all).replace(/_fnq\d+_default/g, "default");
  const typed = withoutByteOrderMark(code);
  const lines = new Lines(typed);
  const programLines = new Lines(program.source, V8_LINE_BREAKS);
  const positionOf = (at: number): { line: number; column: number } =>
    lines.position(Math.min(Math.max(originalOffset(program.erasure, at), 0), typed.length));

  // A message may quote another error's stack.
  const frames = stack
    .replace(error.message.includes("\n") ? error.message : "", "")
    .split("\n")
    .flatMap((text) => {
      const match = AUTHOR_FRAME.exec(text);
      // The program is compiled with its first line, the prologue, as line 0.
      return match && match[3] !== "0" ? [match] : [];
    })
    .slice(0, MAX_FRAMES)
    .map(([, name, async = "", line, column]) => {
      const position = positionOf(
        originalOffset(program.segments, programLines.offset(Number(line) + 1, Number(column))),
      );
      const where = `${AUTHOR_FILE}:${position.line}:${position.column}`;
      return { position, text: `    at ${name && !name.includes("_fnq") ? `${name} (${where})` : async + where}` };
    });

  const message =
    profile === "agent" ? withAgentAdvice(asTyped(error.message), code) : withProcessAdvice(asTyped(error.message));
  const position = frames[0]?.position ?? (offset === undefined ? undefined : positionOf(offset));
  const heading = error.name ? `${error.name}: ${message}` : message;
  return {
    ...withMessages(error, asTyped),
    message,
    ...(position && { ...position, lineText: lines.text(position.line) }),
    ...(frames.length > 0 && { stack: [heading, ...frames.map(({ text }) => text)].join("\n") }),
  };
}
