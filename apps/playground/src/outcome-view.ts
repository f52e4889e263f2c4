import { json } from "@codemirror/lang-json";
import type { CallRecord, ErrorCause, Run, RunError, RunSummary } from "@fnq/protocol";
import { find, fromTemplate, make, withClass } from "./dom.ts";
import { markMatches } from "./editor/marks.ts";
import { TextView } from "./editor/text-view.ts";
import { type GoTo, positionRow } from "./position-row.ts";
import { clipped, duration, type ShownStatus, STATUS_LABELS } from "./wording.ts";

const logLevels = markMatches(/^(WARN|ERROR): .*/g, ([, level = ""]) => `log-${level.toLowerCase()}`);

/** A thrown error's own fields, and then the errors that led to it. */
function errorDetails({ data, cause }: Pick<ErrorCause, "data" | "cause">): HTMLElement[] {
  const fields = data ? [make("pre", clipped(JSON.stringify(data, null, 2)))] : [];
  if (!cause) return fields;
  const name = make("strong", clipped(cause.name));
  return [...fields, make("p", make("span", "Caused by "), name, " ", clipped(cause.message)), ...errorDetails(cause)];
}

/** A run lists no more than this. */
const LISTED_CALLS = 100;

function callRow({ kind, name, ok, ms }: CallRecord): HTMLElement {
  const row = make("tr", ...[kind, clipped(name), ok ? "ok" : "failed", duration(ms)].map((text) => make("td", text)));
  return ok ? row : withClass("call-failed", row);
}

/** The entries of a `dl`, less those with no value. */
export const definitions = (entries: [name: string, value: string | undefined][]): HTMLElement[] =>
  entries.flatMap(([name, value]) => (value === undefined ? [] : make("div", make("dt", name), make("dd", value))));

/** What a run is doing, and how it ended. The playground has one of these, and so has the Runs view. */
export class OutcomeView {
  readonly #root: HTMLElement;
  readonly #goTo: GoTo | undefined;
  readonly #result: TextView;
  readonly #yielded: TextView;
  readonly #logs: TextView;
  #streamed = { stdout: "", yields: 0 };
  #status: ShownStatus | undefined;

  /** `root` has a `.status` already. The rest is added to it. */
  constructor(root: HTMLElement, goTo?: GoTo) {
    root.append(fromTemplate("#outcome-parts"));
    this.#root = root;
    this.#goTo = goTo;
    this.#result = new TextView(this.#part(".result .editor"), "Result", json());
    this.#yielded = new TextView(this.#part(".yielded .editor"), "Yielded", json());
    this.#logs = new TextView(this.#part(".logs .editor"), "Logs", logLevels);
    this.reset("idle");
  }

  reset(status: ShownStatus, id?: string): void {
    this.#streamed = { stdout: "", yields: 0 };
    this.setStatus(status);
    this.setId(id);
    this.#part(".facts").replaceChildren();
    this.#part(".warnings").replaceChildren();
    this.#part(".result").hidden = false;
    this.#part(".error").hidden = this.#part(".yielded").hidden = this.#part(".calls").hidden = true;
    this.#result.show("", status === "idle" ? "What the function returns appears here." : "");
    this.#logs.show("", status === "idle" ? "What it prints appears here, as it happens." : "");
    this.#yielded.show("");
  }

  setId(id: string | undefined): void {
    this.#part(".run-id").replaceChildren(...definitions([["id", id]]));
  }

  setStatus(status: ShownStatus): void {
    if (this.#status === status) return;
    const element = this.#part(".status");
    element.dataset.status = this.#status = status;
    element.textContent = STATUS_LABELS[status];
  }

  /** News can come late, so it does not take back "Cancelling", or go from "Running" to "Queued". */
  setProgress(status: "queued" | "running"): void {
    if (this.#status !== "cancelling" && this.#status !== "running") this.setStatus(status);
  }

  addLog(text: string): void {
    this.setProgress("running");
    this.#streamed.stdout += text;
    this.#logs.append(text);
  }

  addYield(value: unknown): void {
    this.#part(".yielded").hidden = false;
    this.#streamed.yields++;
    this.#yielded.append(`${JSON.stringify(value)}\n`);
  }

  finish(run: Run): void {
    const { result, stdout, yielded = [] } = run;
    this.#showEnding(run);
    if (run.calls) this.#showCalls(run.calls);
    // The finished run is the record. The events fall short of it, or differ when the run was repeated.
    const streamed = this.#streamed.stdout;
    if (stdout && stdout.startsWith(streamed)) this.#logs.append(stdout.slice(streamed.length));
    else this.#logs.show(stdout, "Nothing was printed.");
    for (const value of yielded.slice(this.#streamed.yields)) this.addYield(value);
    this.#result.show(JSON.stringify(result, null, 2) ?? "", "The function returned nothing.");
  }

  /** Shows what a summary has. `note` stands in for the result and the logs. */
  summarise(summary: RunSummary, note: string): void {
    this.reset(summary.status, summary.id);
    this.#showEnding(summary);
    this.#result.show("", note);
    this.#logs.show("", note);
  }

  /** The fault is not the function's: the request was not made, was refused, or got no answer. */
  showTrouble(message: string): void {
    this.setStatus("trouble");
    this.#showError({ message });
  }

  #showEnding({ status, error, warnings = [], engine, attempts, timings }: RunSummary): void {
    this.setStatus(status);
    const facts = definitions([
      ["engine", engine],
      ["attempts", attempts > 1 ? String(attempts) : undefined],
      ["queued", duration(timings.queuedMs)],
      ["run", duration(timings.runMs)],
      ["CPU", duration(timings.cpuMs)],
    ]);
    this.#part(".facts").replaceChildren(...facts);
    const rows = warnings.map((warning) => positionRow(warning, make("span", clipped(warning.message)), this.#goTo));
    this.#part(".warnings").replaceChildren(...rows.map((row) => withClass("warning", make("li", row))));
    if (error) this.#showError(error);
  }

  #showCalls(calls: CallRecord[]): void {
    const failed = calls.filter(({ ok }) => !ok).length;
    const count =
      calls.length === 1 ? "1 call" : `${calls.length === LISTED_CALLS ? "The first " : ""}${calls.length} calls`;
    this.#part(".calls").hidden = false;
    this.#part(".calls summary").textContent = failed > 0 ? `${count}, ${failed} failed` : count;
    this.#part(".calls tbody").replaceChildren(...calls.map(callRow));
  }

  #showError(error: Partial<RunError>): void {
    const { code, name, message, line, lineText = "", stack } = error;
    this.#part(".result").hidden = true;
    this.#part(".error").hidden = false;
    this.#part(".error-name").textContent = clipped(name);
    this.#part(".error-code").textContent = code ?? "";
    this.#part(".error-message").textContent = clipped(message);
    const position = line === undefined ? "" : positionRow(error, make("code", clipped(lineText.trim())), this.#goTo);
    this.#part(".error-position").replaceChildren(position);
    this.#part(".error-details").replaceChildren(...errorDetails(error));
    this.#part(".error-stack").hidden = !stack;
    this.#part(".error-stack pre").textContent = clipped(stack);
  }

  #part(selector: string): HTMLElement {
    return find(selector, this.#root);
  }
}
