// What the commands print. Only results go to stdout.
import { styleText } from "node:util";
import type { CallRecord, ErrorCause, RunError, Warning } from "@fnq/protocol";

/** How much of a long line is shown on each side of the caret. */
const MARGIN = 60;

type Problem = Omit<RunError, "code"> & { code: string };

/** Node leaves the colour out unless the stream is a terminal, and follows NO_COLOR. */
export const paint = (style: Parameters<typeof styleText>[0], text: string): string =>
  styleText(style, text, { stream: process.stderr });

/** Someone else's text, made unable to break a line, move the cursor or turn the line's direction round. */
export const oneLine = (text: string): string => text.replaceAll(/[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]+/gu, " ");

export function printJson(value: unknown): void {
  // Unlike a write to the stream, this does not throw when the reader of a pipe has left.
  console.log(JSON.stringify(value ?? null, undefined, process.stdout.isTTY ? 2 : undefined));
}

function excerpt(line: number, column: number | undefined, text: string): string[] {
  const at = (column ?? 1) - 1;
  const from = at > MARGIN ? at - MARGIN : 0;
  const before = (from > 0 ? "…" : "") + text.slice(from, at);
  const after = text.length > at + 2 * MARGIN ? `${text.slice(at, at + MARGIN)}…` : text.slice(at);
  const gutter = (label: string): string => paint("dim", ` ${label.padStart(String(line).length)} | `);
  const source = gutter(String(line)) + before + after;
  if (column === undefined) return [source];
  // Tabs stay tabs, so that the caret lines up however wide they are.
  return [source, gutter("") + before.replaceAll(/[^\t]/gu, " ") + paint("red", "^")];
}

const heading = (file: string, line?: number, column?: number): string =>
  paint("bold", [file, line, column].filter((part) => part !== undefined).join(":"));

/** A thrown error's own fields, and then the errors that led to it. */
function details({ data, cause }: Pick<ErrorCause, "data" | "cause">): string[] {
  return [
    ...(data ? [`  data: ${JSON.stringify(data)}`] : []),
    ...(cause ? [`  caused by ${cause.name ? `${cause.name}: ` : ""}${cause.message}`, ...details(cause)] : []),
  ];
}

export function describeCall({ kind, name, ok, ms }: CallRecord): string {
  const took = paint("dim", `${Math.round(ms)} ms`);
  return `${paint("cyan", kind)} ${oneLine(name)} ${ok ? "ok" : paint("red", "failed")} ${took}`;
}

/** `source` is the function's code, from which the warning's line is shown. */
export function describeWarning(file: string, { code, message, line, column }: Warning, source: string): string {
  const title = `${heading(file, line, column)}: ${paint("yellow", "Warning")}: ${message} ${paint("dim", `[${code}]`)}`;
  const lineText = line && source.split(/\r\n?|\n/, line)[line - 1];
  return [title, ...(lineText ? excerpt(line, column, lineText) : [])].join("\n");
}

/** In the form `file:line:column: message` that editors link, with the line itself below. */
export function describeProblem(file: string, problem: Problem): string {
  const { code, name, message, line, column, lineText, stack } = problem;
  const lines = [
    `${heading(file, line, column)}: ${paint("red", name ?? "Error")}: ${message} ${paint("dim", `[${code}]`)}`,
  ];
  if (line !== undefined && lineText !== undefined) lines.push(...excerpt(line, column, lineText));
  const frames = stack?.replace(message, "").match(/^ +(?:at|File) .*/gm) ?? [];
  // A single frame says nothing that the heading has not.
  for (const frame of frames.length > 1 ? frames : []) {
    const named = frame.replace(/\bfunction\.(?:js|ts|py)\b/, () => file);
    lines.push(paint("dim", named));
  }
  return [...lines, ...details(problem)].join("\n");
}
