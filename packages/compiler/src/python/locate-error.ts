import type { EngineResult } from "@fnq/engine";
import type { RunError } from "@fnq/protocol";
import type { Program } from "../compilation.ts";
import { Lines, withoutByteOrderMark } from "../lines.ts";
import { withMessages } from "../locate-error.ts";
import { originalOffset } from "../rewrite.ts";

/** As the guest lists them, the innermost first. */
const FRAME = /^(\d{1,9}):(\d{1,9}) (.*)$/gm;
const BINDING = /_fnq\d+\.r(\d+)/g;
const MAX_FRAMES = 20;

/** Restates a Python guest's error in the terms of the author's code, with a traceback of the author's frames. */
export function locatePythonError(
  { code }: { code: string },
  program: Program,
  { stack = "", ...reported }: NonNullable<EngineResult["error"]>,
): RunError {
  const typed = withoutByteOrderMark(code);
  const lines = new Lines(typed);
  const programLines = new Lines(program.source);
  const frames = Array.from(stack.matchAll(FRAME).take(MAX_FRAMES), ([, line, column, name]) => {
    const offset = originalOffset(program.segments, programLines.offset(Number(line), Number(column)));
    return { name, ...lines.position(Math.min(Math.max(offset, 0), typed.length)) };
  });

  const error = withMessages(reported, (message) =>
    message.replace(BINDING, (all, slot) => program.labels[Number(slot)] ?? all),
  );
  const [innermost] = frames;
  if (!innermost) return error;
  const { line, column } = innermost;
  const located = { ...error, line, column, lineText: lines.text(line) };
  if (error.code === "syntax_error") return located;

  const entries = frames
    .toReversed()
    .map((frame) => `  File "function.py", line ${frame.line}, in ${frame.name}\n    ${lines.text(frame.line).trim()}`);
  const ending = [error.name, error.message].filter(Boolean).join(": ");
  return { ...located, stack: ["Traceback (most recent call last):", ...entries, ending].join("\n") };
}
