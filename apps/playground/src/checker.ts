import type { Fnq } from "@fnq/client";
import type { CheckResult } from "@fnq/protocol";
import { find, make } from "./dom.ts";
import type { DraftForm } from "./draft-form.ts";
import { describeFault, readDraft } from "./draft.ts";
import { explain } from "./trouble.ts";

const PAUSE_IN_TYPING_MS = 300;
const LISTED_PROBLEMS = 50;
const ENGINE_PHRASES = { isolate: "an isolate", sandbox: "a sandbox" };

/** Runs the save-time check whenever the author pauses, and shows what it finds. */
export class Checker {
  readonly #form: DraftForm;
  readonly #client: () => Fnq;
  #timer: number | undefined;
  #latest = new AbortController();

  constructor(form: DraftForm, client: () => Fnq) {
    this.#form = form;
    this.#client = client;
  }

  schedule(): void {
    // An answer about older text would underline the wrong places.
    this.#latest.abort();
    window.clearTimeout(this.#timer);
    this.#timer = window.setTimeout(() => void this.#check(), PAUSE_IN_TYPING_MS);
  }

  async #check(): Promise<void> {
    const { request, faults } = readDraft(this.#form.draft);
    if (faults[0]) return this.#show(`Not checked. ${describeFault(faults[0])}`, [], true);

    const { signal } = (this.#latest = new AbortController());
    try {
      const { ok, engine, diagnostics } = await this.#client().check(request, { signal });
      if (signal.aborted) return;
      const count = `${diagnostics.length} ${diagnostics.length === 1 ? "problem" : "problems"}`;
      this.#show(ok ? `No problems. Runs in ${ENGINE_PHRASES[engine]}.` : count, diagnostics, !ok);
      if (ok) this.#form.offerPackages(engine === "sandbox");
    } catch (error) {
      if (!signal.aborted) this.#show(`Not checked. ${explain(error)}`, [], true);
    }
  }

  #show(verdict: string, diagnostics: CheckResult["diagnostics"], isBad: boolean): void {
    const { editor } = this.#form;
    const element = find("#verdict");
    // A screen reader announces every write, changed or not.
    if (element.textContent !== verdict) element.textContent = verdict;
    element.classList.toggle("bad", isBad);
    editor.underline(diagnostics);
    const rows = diagnostics.slice(0, LISTED_PROBLEMS).map((diagnostic) => {
      const button = make("button", make("span", `Line ${diagnostic.line}`), " ", make("span", diagnostic.message));
      button.className = "position";
      button.onclick = () => editor.goTo(diagnostic);
      return make("li", button);
    });
    find("#problems").replaceChildren(...rows);
  }
}
