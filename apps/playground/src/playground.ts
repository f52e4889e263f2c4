import type { RunRequest } from "@fnq/client";
import { copyText } from "./clipboard.ts";
import type { Connection } from "./connection.ts";
import { curlCommand } from "./curl.ts";
import { find, setText } from "./dom.ts";
import { DraftForm } from "./draft-form.ts";
import { describeFault, readDraft } from "./draft.ts";
import { type Desk, Examples, type Work } from "./examples.ts";
import { LiveCheck } from "./live-check.ts";
import { OutcomeView } from "./outcome-view.ts";
import { RunControl } from "./run-control.ts";
import { SAMPLES } from "./samples/samples.ts";
import { TabMemory } from "./tab-memory.ts";
import { WandForm } from "./wand.ts";

const COPIED_MS = 2000;
const KEY_HINT_MS = 15_000;

interface Remembered {
  work: Work;
  setAside: Work[];
  apiKey: string;
}

/** The view in which an author writes and runs a function. This joins its parts. */
export class Playground implements Desk {
  readonly #connection: Connection;
  readonly #form: DraftForm;
  readonly #control: RunControl;
  readonly #examples: Examples;
  readonly #wand: WandForm;

  constructor(connection: Connection) {
    this.#connection = connection;
    const memory = new TabMemory<Remembered>(() => ({
      work: this.work,
      setAside: this.#examples.setAside,
      apiKey: connection.apiKey,
    }));
    const { work = { draft: SAMPLES.Workflow }, setAside, apiKey = "" }: Partial<Remembered> = memory.recall() ?? {};

    const form = (this.#form = new DraftForm(work.draft, () => {
      liveCheck.schedule();
      memory.saveSoon();
      this.#control.draftChanged();
    }));
    const liveCheck = new LiveCheck(form, connection);
    const outcome = new OutcomeView(find("#outcome"), (position) => form.editor.goTo(position));
    this.#control = new RunControl(form.editor, outcome, connection, () => memory.saveSoon());
    this.#examples = new Examples(this, setAside);
    this.#wand = new WandForm(form, connection);

    connection.keyField.value = apiKey;
    connection.keyField.addEventListener("input", () => {
      liveCheck.schedule();
      memory.saveSoon();
    });
    find("#run").onclick = () => this.#run();
    find("#cancel").onclick = () => this.#control.cancel();
    find("#copy").onclick = () => void this.#copyAsCurl();
    if (/Mac|iPhone|iPad/.test(navigator.userAgent)) find("#run-keys").textContent = "⌘ ↵";
    // Captured, as the editors have meanings of their own for these keys.
    addEventListener("keydown", (event) => this.#keyPressed(event), { capture: true });
    this.#control.show(work.runId);
  }

  get isRunning(): boolean {
    return this.#control.isRunning;
  }

  get work(): Work {
    return { draft: this.#form.draft, runId: this.#control.runId };
  }

  set work({ draft, runId }: Work) {
    this.#wand.stop();
    this.#form.draft = draft;
    this.#control.show(runId);
  }

  /** The draft's request, unless a field has a fault, which then gets the focus. */
  #validRequest(): RunRequest | undefined {
    const { request, faults } = readDraft(this.#form.draft);
    if (!faults[0]) return request;
    this.#control.refuse(describeFault(faults[0]));
    this.#form.focus(faults[0].field);
    return undefined;
  }

  #run(): void {
    const request = this.#validRequest();
    if (request) this.#control.run(request);
  }

  async #copyAsCurl(): Promise<void> {
    const request = this.#validRequest();
    if (!request) return;
    const { url, needsKey } = this.#connection;
    const copied = await copyText(curlCommand(new URL("v1/runs", url), request, needsKey));
    find("#copy").textContent = copied ? "Copied" : "Not allowed";
    setTimeout(() => (find("#copy").textContent = "Copy as curl"), COPIED_MS);
    if (!copied || !needsKey) return;
    setText(find("#copy-hint"), "The command does not hold your key. First run: export FNQ_API_KEY=your-key");
    setTimeout(() => setText(find("#copy-hint"), ""), KEY_HINT_MS);
  }

  #keyPressed(event: KeyboardEvent): void {
    const { key, ctrlKey, metaKey, shiftKey, repeat, target } = event;
    if (!(ctrlKey || metaKey) || find("#playground").hidden) return;
    const isUndo = key === "z" && !shiftKey && target !== this.#connection.keyField && target !== find("#wand-prompt");
    if (!(key === "Enter" || key === "." || (isUndo && !repeat && this.#examples.undo()))) return;
    event.preventDefault();
    event.stopPropagation();
    if (key === "Enter" && !repeat) this.#run();
    if (key === ".") this.#control.cancel();
  }
}
