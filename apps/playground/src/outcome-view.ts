import { json } from "@codemirror/lang-json";
import type { Run, RunError, RunStatus } from "@fnq/protocol";
import { find, make } from "./dom.ts";
import type { CodePosition } from "./editor/code-editor.ts";
import { markMatches } from "./editor/marks.ts";
import { TextView } from "./editor/text-view.ts";

const STATUS_LABELS = {
  idle: "Not run yet",
  queued: "Queued",
  running: "Running",
  succeeded: "Succeeded",
  failed: "Failed",
  cancelled: "Cancelled",
  trouble: "No outcome",
} satisfies Record<RunStatus | "idle" | "trouble", string>;

/** An error's text is the author's to choose, and the DOM is slow with a great deal of it. */
const LONGEST_ERROR_TEXT = 4000;

const clipped = (text = ""): string =>
  text.length > LONGEST_ERROR_TEXT ? `${text.slice(0, LONGEST_ERROR_TEXT)}…` : text;

const duration = (ms: number): string =>
  ms < 1000 ? `${ms.toFixed(ms < 100 ? 1 : 0)} ms` : `${(ms / 1000).toFixed(2)} s`;

const logLevels = markMatches(/^(WARN|ERROR): .*/g, ([, level = ""]) => `log-${level.toLowerCase()}`);

/** The right half of the page: what a run is doing, and how it ended. */
export class OutcomeView {
  readonly #result = new TextView(find("#result .editor"), "Result", json());
  readonly #yielded = new TextView(find("#yielded .editor"), "Yielded", json());
  readonly #logs = new TextView(find("#logs .editor"), "Logs", logLevels);
  readonly #goTo: (position: CodePosition) => void;
  #streamed = { stdout: "", yields: 0 };

  constructor(goTo: (position: CodePosition) => void) {
    this.#goTo = goTo;
    this.reset("idle");
  }

  reset(status: "idle" | "queued"): void {
    this.#streamed = { stdout: "", yields: 0 };
    this.setStatus(status);
    find("#facts").replaceChildren();
    find("#result").hidden = false;
    find("#error").hidden = find("#yielded").hidden = true;
    this.#result.show("", status === "idle" ? "What the function returns appears here." : "");
    this.#logs.show("", status === "idle" ? "What it prints appears here, as it happens." : "");
    this.#yielded.show("");
  }

  setStatus(status: keyof typeof STATUS_LABELS): void {
    const element = find("#status");
    if (element.dataset.status === status) return;
    element.dataset.status = status;
    element.textContent = STATUS_LABELS[status];
  }

  addLog(text: string): void {
    this.setStatus("running");
    this.#streamed.stdout += text;
    this.#logs.append(text);
  }

  addYield(value: unknown): void {
    find("#yielded").hidden = false;
    this.#streamed.yields++;
    this.#yielded.append(`${JSON.stringify(value)}\n`);
  }

  finish({ status, result, error, stdout, yielded = [], engine, attempts, timings }: Run): void {
    this.setStatus(status);
    const facts = {
      engine,
      attempts: attempts > 1 ? String(attempts) : undefined,
      queued: duration(timings.queuedMs),
      run: duration(timings.runMs),
      CPU: duration(timings.cpuMs),
    };
    find("#facts").replaceChildren(
      ...Object.entries(facts).flatMap(([name, value]) =>
        value ? make("div", make("dt", name), make("dd", value)) : [],
      ),
    );

    // The finished run is the record. The events fall short of it, or differ when the run was repeated.
    if (stdout && stdout.startsWith(this.#streamed.stdout))
      this.#logs.append(stdout.slice(this.#streamed.stdout.length));
    else this.#logs.show(stdout, "Nothing was printed.");
    for (const value of yielded.slice(this.#streamed.yields)) this.addYield(value);

    if (error) this.#showError(error);
    else this.#result.show(JSON.stringify(result, null, 2) ?? "", "The function returned nothing.");
  }

  /** The fault is not the function's: the request was not made, was refused, or got no answer. */
  showTrouble(message: string): void {
    this.setStatus("trouble");
    this.#showError({ message });
  }

  #showError({ code, name, message, line, column, lineText = "", stack }: Partial<RunError>): void {
    find("#result").hidden = true;
    find("#error").hidden = false;
    find("#error-name").textContent = clipped(name);
    find("#error-code").textContent = code ?? "";
    find("#error-message").textContent = clipped(message);
    find("#error-stack").hidden = !stack;
    find("#error-stack pre").textContent = clipped(stack);

    const position = find("#error-position");
    position.hidden = line === undefined;
    if (line === undefined) return;
    position.replaceChildren(make("span", `Line ${line}`), " ", make("code", clipped(lineText.trim())));
    position.onclick = () => this.#goTo({ line, column });
  }
}
