import { EXIT } from "../usage.ts";
import type { LiveOutput } from "./backend.ts";
import { chooseBackend } from "./choose-backend.ts";
import type { FunctionOptions } from "./options.ts";
import { describeCall, describeProblem, describeWarning, paint, printJson } from "./report.ts";
import { displayName, readRequest } from "./request.ts";
import { stopOnSignal } from "./signals.ts";

/** Puts a run's logs on stderr, and fnq's own words on lines of their own between them. */
class Log implements LiveOutput {
  #withinLine = false;

  constructor() {
    // The reader of a pipe may leave before the run ends.
    process.stderr.on("error", () => {});
  }

  log(text: string): void {
    if (!text) return;
    process.stderr.write(text);
    this.#withinLine = !text.endsWith("\n");
  }

  yielded(value: unknown): void {
    this.say(`${paint("cyan", "yield")} ${JSON.stringify(value)}`);
  }

  say(text: string): void {
    this.log(`${this.#withinLine ? "\n" : ""}${text}\n`);
  }
}

/** `fnq run`. Resolves to the exit status. */
export async function run(file: string | undefined, options: FunctionOptions): Promise<number> {
  const request = await readRequest(file, options);
  const backend = await chooseBackend(options, { needsRunner: request.language !== "python" });
  const stop = stopOnSignal();
  const log = new Log();
  const finished = await backend.run(request, log, stop);
  for (const call of finished.calls ?? []) log.say(describeCall(call));
  for (const warning of finished.warnings ?? []) log.say(describeWarning(displayName(file), warning, request.code));
  if (finished.error) log.say(describeProblem(displayName(file), finished.error));
  if (options.json) printJson(finished);
  else if (!finished.error) printJson(finished.result);
  if (!finished.error) return EXIT.ok;
  return stop.reason?.code === "cancelled" ? EXIT.interrupted : EXIT.failed;
}
