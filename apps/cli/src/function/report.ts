// What the commands print. Only results go to stdout.
import { styleText } from "node:util";
import type { RunError } from "@fnq/protocol";

/** How much of a long line is shown on each side of the caret. */
const MARGIN = 60;

type Problem = Omit<RunError, "code"> & { code: string };

/** Node leaves the colour out unless the stream is a terminal, and follows NO_COLOR. */
export const paint = (style: Parameters<typeof styleText>[0], text: string): string =>
  styleText(style, text, { stream: process.stderr });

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

/** In the form `file:line:column: message` that editors link, with the line itself below. */
export function describeProblem(file: string, { code, name, message, line, column, lineText, stack }: Problem): string {
  const where = [file, line, column].filter((part) => part !== undefined).join(":");
  const lines = [`${paint("bold", where)}: ${paint("red", name ?? "Error")}: ${message} ${paint("dim", `[${code}]`)}`];
  if (line !== undefined && lineText !== undefined) lines.push(...excerpt(line, column, lineText));
  const frames = stack?.replace(message, "").match(/^ +(?:at|File) .*/gm) ?? [];
  // A single frame says nothing that the heading has not.
  if (frames.length > 1) {
    lines.push(
      ...frames.map((frame) =>
        paint(
          "dim",
          frame.replace(/\bfunction\.(?:js|py)\b/, () => file),
        ),
      ),
    );
  }
  return lines.join("\n");
}
