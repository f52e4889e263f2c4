import { styleText } from "node:util";
import type { RunSummary } from "@fnq/client";
import { oneLine } from "../function/report.ts";

const HEADINGS = ["ENDED", "ID", "STATUS", "TIME", "TENANT", "WORKFLOW", "NAME", "ERROR"];
/** Following may start with no rows, so the columns whose width is known start with it. */
const LEAST_WIDTHS = [20, 36, 9, 7];
/** A longer value is printed whole, and shifts the rest of its own row. */
const WIDEST_COLUMN = 48;
const LONGEST_ERROR = 200;
const STATUS_COLUMN = HEADINGS.indexOf("STATUS");
const STATUS_COLOURS = { succeeded: "green", failed: "red", cancelled: "yellow" } as const;

function cellsOf({ id, status, endedAt, timings: { runMs }, tenant, workflowId, name, error }: RunSummary): string[] {
  const time = runMs < 1000 ? `${runMs.toFixed(runMs < 10 ? 1 : 0)}ms` : `${(runMs / 1000).toFixed(1)}s`;
  const message =
    error && (error.message.length > LONGEST_ERROR ? `${error.message.slice(0, LONGEST_ERROR)}…` : error.message);
  const reason = error && `${error.code}${error.line ? ` at line ${error.line}` : ""}: ${message}`;
  const cells = [endedAt?.replace(/\.\d+/, ""), id, status, time, tenant, workflowId, name];
  return [...cells.map((cell) => oneLine(cell ?? "-")), oneLine(reason ?? "")];
}

/** Prints summaries in columns, under one heading. A column widens when later rows need it to. */
export class SummaryTable {
  readonly #widths = HEADINGS.map((heading, column) => LEAST_WIDTHS[column] ?? heading.length);
  #hasHeading = false;

  print(runs: RunSummary[]): void {
    if (runs.length === 0) return;
    const rows = runs.map(cellsOf);
    for (const cells of rows) {
      for (const [column, { length }] of cells.entries()) {
        if (length <= WIDEST_COLUMN) this.#widths[column] = Math.max(this.#widths[column] ?? 0, length);
      }
    }
    if (!this.#hasHeading) console.log(styleText("bold", this.#line(HEADINGS)));
    this.#hasHeading = true;
    console.log(rows.map((cells) => this.#line(cells)).join("\n"));
  }

  #line(cells: string[]): string {
    const padded = cells.map((cell, column) => {
      const text = cell.padEnd(this.#widths[column] ?? 0);
      const colour = column === STATUS_COLUMN && STATUS_COLOURS[cell as keyof typeof STATUS_COLOURS];
      return colour ? styleText(colour, text) : text;
    });
    return padded.join("  ").trimEnd();
  }
}
