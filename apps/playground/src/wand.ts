import { type Connection, explain } from "./connection.ts";
import { find, setText } from "./dom.ts";
import type { DraftForm } from "./draft-form.ts";
import { describeFault, readDraft } from "./draft.ts";

/** The bar in which an author has a model write or change the function. It is offered only if the server has a model. */
export class WandForm {
  readonly #form: DraftForm;
  readonly #connection: Connection;
  readonly #toggle = find("#wand-toggle");
  readonly #bar = find("#wand");
  readonly #prompt = find<HTMLInputElement>("#wand-prompt");
  /** Present while the model writes. */
  #writing: AbortController | undefined;

  constructor(form: DraftForm, connection: Connection) {
    this.#form = form;
    this.#connection = connection;
    this.#toggle.hidden = this.#toggle.dataset.on !== "true";
    this.#toggle.onclick = () => this.#setOpen(this.#toggle.ariaExpanded !== "true");
    this.#bar.onkeydown = ({ key }) => void (key === "Escape" && this.#setOpen(false));
    find("#wand-stop").onclick = () => {
      this.#prompt.focus();
      this.stop();
    };
    this.#bar.onsubmit = (event) => {
      event.preventDefault();
      if (!this.#writing) void this.#write(event.submitter === find("#wand-change"));
    };
  }

  /** Drops the request in progress, if there is one, so that its code reaches no editor. */
  stop(): void {
    this.#writing?.abort();
    this.#show(undefined, "");
  }

  #setOpen(isOpen: boolean): void {
    this.stop();
    this.#bar.hidden = !isOpen;
    this.#toggle.ariaExpanded = String(isOpen);
    (isOpen ? this.#prompt : this.#toggle).focus();
  }

  async #write(isChange: boolean): Promise<void> {
    const { request, faults } = readDraft(this.#form.draft);
    if (faults[0]) return this.#show(undefined, describeFault(faults[0]), "problem");
    const { code, timeoutMs: _timeoutMs, ...inputs } = request;
    const writing = new AbortController();
    this.#show(writing, "Writing…");
    try {
      const asked = { ...inputs, prompt: this.#prompt.value, code: isChange ? code : undefined };
      const generated = await this.#connection.client().generate(asked, { signal: writing.signal });
      if (writing.signal.aborted) return;
      this.#form.editor.replace(generated.code);
      this.#show(undefined, "Written. Read it before you run it. Undo brings your earlier code back.");
    } catch (error) {
      if (!writing.signal.aborted) this.#show(undefined, explain(error), "problem");
    }
  }

  #show(writing: AbortController | undefined, status: string, tone = ""): void {
    this.#writing = writing;
    find("#wand-stop").hidden = !writing;
    find("#wand-write").ariaDisabled = find("#wand-change").ariaDisabled = String(writing !== undefined);
    find("#wand-status").className = tone;
    setText(find("#wand-status"), status);
  }
}
