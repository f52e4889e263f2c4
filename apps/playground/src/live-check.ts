import type { CheckResult } from "@fnq/protocol";
import { type Connection, explain } from "./connection.ts";
import { find, make, setText, withClass } from "./dom.ts";
import type { DraftForm } from "./draft-form.ts";
import { describeFault, readDraft } from "./draft.ts";
import type { Finding } from "./editor/code-editor.ts";
import { positionRow } from "./position-row.ts";
import { counted } from "./wording.ts";

const PAUSE_IN_TYPING_MS = 300;
/** A check that takes longer than this stops the footer from giving the verdict on older text. */
const SLOW_CHECK_MS = 1000;
const WORKER_WAIT_MS = 5000;
const LISTED_FINDINGS = 50;

type Tone = "plain" | "warning" | "problem";

function verdictOn(
  { ok, diagnostics, engine, sandbox, isolateWouldDo }: CheckResult,
  warnings: number,
): [string, Tone] {
  if (!ok) return [counted(diagnostics.length, "problem"), "problem"];
  if (engine === "sandbox" && sandbox === false) {
    return [`Needs a sandbox, and this server has none on.${isolateWouldDo ? " An isolate would do." : ""}`, "problem"];
  }
  const found = warnings > 0 ? counted(warnings, "warning") : "No problems";
  if (engine === "sandbox" && !sandbox) return [`${found}. Needs a sandbox, and no worker is connected.`, "warning"];
  return [
    `${found}. Runs in ${engine === "sandbox" ? "a sandbox" : "an isolate"}.`,
    warnings > 0 ? "warning" : "plain",
  ];
}

/** Runs the save-time check whenever the author pauses, and shows what it finds. */
export class LiveCheck {
  readonly #form: DraftForm;
  readonly #connection: Connection;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #latest = new AbortController();

  constructor(form: DraftForm, connection: Connection) {
    this.#form = form;
    this.#connection = connection;
    connection.addEventListener("restored", () => this.schedule());
  }

  schedule(delayMs = PAUSE_IN_TYPING_MS): void {
    // An answer about older text would underline the wrong places.
    this.#latest.abort();
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => void this.#check(), delayMs);
  }

  async #check(): Promise<void> {
    const { request, faults } = readDraft(this.#form.draft);
    if (faults[0]) return this.#show(`Not checked. ${describeFault(faults[0])}`, "problem");

    const { signal } = (this.#latest = new AbortController());
    const slow = setTimeout(() => this.#show("Checking…", "plain"), SLOW_CHECK_MS);
    try {
      const result = await this.#connection.client().check(request, { signal });
      if (signal.aborted) return;
      const warnings = [...(result.warnings ?? []), ...this.#form.editor.misspeltFields(request)];
      warnings.sort((one, other) => (one.line ?? 0) - (other.line ?? 0));
      this.#show(...verdictOn(result, warnings.length), [
        ...result.diagnostics.map((found) => ({ ...found, severity: "problem" as const })),
        ...warnings.map((found) => ({ ...found, severity: "warning" as const })),
      ]);
      this.#form.offerImportFields(result);
      if (!result.ok) return;
      // "No worker is connected" must not outlast its cause.
      if (result.engine === "sandbox" && result.sandbox === undefined) this.schedule(WORKER_WAIT_MS);
    } catch (error) {
      if (!signal.aborted) this.#show(`Not checked. ${explain(error)}`, "problem");
    } finally {
      clearTimeout(slow);
    }
  }

  #show(verdict: string, tone: Tone, findings: Finding[] = []): void {
    const { editor } = this.#form;
    setText(withClass(tone, find("#verdict")), verdict);
    editor.underline(findings);
    const rows = findings.slice(0, LISTED_FINDINGS).map((finding) => {
      const row = positionRow(finding, make("span", finding.message), (position) => editor.goTo(position));
      return withClass(finding.severity, make("li", row));
    });
    find("#problems").replaceChildren(...rows);
  }
}
