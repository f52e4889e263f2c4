import type { Run } from "@fnq/client";
import { chooseBackend } from "../function/choose-backend.ts";
import { describeWarning, oneLine, paint } from "../function/report.ts";
import { displayName, readRequest, STDIN } from "../function/request.ts";
import { stopOnSignal } from "../function/signals.ts";
import { EXIT, UsageError } from "../usage.ts";
import { ItemsFile } from "./items-file.ts";
import type { BatchOptions } from "./options.ts";
import type { BatchPlan, FinishedLine } from "./plan.ts";
import { ProgressBar } from "./progress-bar.ts";

const EXPIRED = { code: "expired", message: "The server no longer keeps this run's outcome." };

/** One line of output. */
function recordOf({ line, run }: FinishedLine, isWhole: boolean): object {
  if (isWhole) return { line: line.number, ...run };
  if ("expired" in run) return { line: line.number, error: EXPIRED };
  const { result = null, yielded, error } = run;
  return error ? { line: line.number, error: { ...error, stack: undefined } } : { line: line.number, result, yielded };
}

/** What stderr says about one line: its logs, and why it failed. */
function remarksOn(name: string, run: FinishedLine["run"]): string[] {
  const { stdout = "", error } = "expired" in run ? { error: EXPIRED } : run;
  const logs = stdout === "" ? [] : stdout.replace(/\n$/, "").split("\n");
  const failure =
    error && error.code !== "cancelled" ? [paint("red", oneLine(`${error.message} [${error.code}]`))] : [];
  return [...logs, ...failure].map((text) => `${paint("dim", `${name}:`)} ${text}`);
}

/** `fnq batch`. Resolves to the exit status. */
export async function batch(file: string, itemsPath: string | undefined, options: BatchOptions): Promise<number> {
  if (itemsPath === undefined && process.stdin.isTTY)
    throw new UsageError("Name the items' file, or pipe its lines in.");
  const { concurrency, batchSize } = options;
  const request = await readRequest(file, options, itemsPath ?? STDIN);
  const items = new ItemsFile(itemsPath ?? STDIN, options.wholeItems ?? false);
  const lines = await items.read();
  const backend = await chooseBackend(options);
  const stop = stopOnSignal();
  // The reader of a pipe has left, as `head` does, so nobody wants the rest.
  process.stdout.on("error", () => stop.request({ code: "cancelled", message: "The output was closed." }));

  const bar = new ProgressBar(lines.length);
  const plan: BatchPlan = {
    request,
    lines,
    concurrency,
    batchSize,
    itemOf: (line) => items.itemOf(line),
    nameOf: (line) => items.nameOf(line),
    onProgress: (progress) => (bar.progress = progress),
  };
  const counts = { succeeded: 0, failed: 0, cancelled: 0 };
  // Every item would repeat them.
  const shownWarnings = new Set<string>();
  try {
    for await (const finished of backend.batch(plan, stop)) {
      const { line, run } = finished;
      const { status, warnings = [] }: Pick<Run, "status" | "warnings"> = "expired" in run ? { status: "failed" } : run;
      counts[status as keyof typeof counts]++;
      const newWarnings = warnings.filter(({ message }) => !shownWarnings.has(message) && shownWarnings.add(message));
      const remarks = [
        ...newWarnings.map((warning) => describeWarning(displayName(file), warning, request.code)),
        ...remarksOn(items.nameOf(line), run),
      ];
      if (remarks.length > 0 || process.stdout.isTTY) bar.erase();
      if (remarks.length > 0) console.error(remarks.join("\n"));
      console.log(JSON.stringify(recordOf(finished, options.json ?? false)));
    }
  } finally {
    bar.close();
  }

  const tally = { ...counts, "not run": lines.length - counts.succeeded - counts.failed - counts.cancelled };
  const parts = Object.entries(tally).filter(([name, count]) => count > 0 || name === "succeeded");
  console.error(`${parts.map(([name, count]) => `${count} ${name}`).join(", ")}.`);
  if (counts.succeeded === lines.length) return EXIT.ok;
  return stop.reason ? EXIT.interrupted : EXIT.failed;
}
