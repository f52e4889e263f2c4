import { type CheckResult, type Language, type Profile, PROFILES } from "@fnq/protocol";
import { find, make } from "./dom.ts";
import {
  type Draft,
  type FieldFault,
  INPUT_NAMES,
  type InputName,
  isOffered,
  PROFILE_INPUTS,
  readDraft,
} from "./draft.ts";
import { CodeEditor } from "./editor/code-editor.ts";
import { InputPane } from "./input-pane.ts";

/** Everything that the author fills in, as one {@link Draft}. */
export class DraftForm {
  readonly editor: CodeEditor;
  readonly #profile = find<HTMLSelectElement>("#profile");
  readonly #language = find<HTMLSelectElement>("#language");
  readonly #timeout = find<HTMLInputElement>("#timeout");
  readonly #packages = find<HTMLInputElement>("#packages");
  readonly #inIsolate = find<HTMLInputElement>("#in-isolate");
  readonly #panes: Map<InputName, InputPane>;
  readonly #onChange: () => void;
  #chosenLanguage: Language = "javascript";
  #adapting = false;

  constructor(draft: Draft, onChange: () => void) {
    this.#onChange = onChange;
    const changed = (): void => this.#changed();
    this.editor = new CodeEditor(find("#code"), draft.code, onChange);
    this.#panes = new Map(INPUT_NAMES.map((name) => [name, new InputPane(name, draft.inputs[name] ?? "", changed)]));
    this.#profile.append(...PROFILES.map((profile) => make("option", profile)));
    this.#language.addEventListener("input", () => (this.#chosenLanguage = this.#language.value as Language));
    for (const field of [this.#profile, this.#language, this.#timeout, this.#packages, this.#inIsolate]) {
      field.addEventListener("input", changed);
    }
    this.#fillFields(draft);
  }

  get draft(): Draft {
    return {
      profile: this.#profile.value as Profile,
      language: this.#chosenLanguage,
      code: this.editor.text,
      timeout: this.#timeout.value,
      packages: this.#packages.value,
      inIsolate: this.#inIsolate.checked,
      inputs: Object.fromEntries([...this.#panes].map(([name, pane]) => [name, pane.text])),
    };
  }

  set draft(draft: Draft) {
    this.editor.text = draft.code;
    for (const [name, pane] of this.#panes) pane.text = draft.inputs[name] ?? "";
    this.#fillFields(draft);
  }

  focus(field: FieldFault["field"]): void {
    (field === "timeout" ? this.#timeout : this.#panes.get(field))?.focus();
  }

  /** Shows the fields that matter only to code with imports. One that is set must stay in sight. */
  offerImportFields({ ok, engine, isolateWouldDo, diagnostics }: CheckResult): void {
    const lacksImport = diagnostics.some(({ code }) => code === "import_not_allowed");
    // Code that is half typed says nothing of what it will need.
    if (!ok && !lacksImport) return;
    const { request } = readDraft(this.draft);
    const inIsolate = request.engine === "isolate";
    const needsPackages = engine === "sandbox" || inIsolate || (lacksImport && request.profile === "workflow");
    find("#packages-field").hidden = !needsPackages && !request.packages;
    find("#in-isolate-field").hidden = !isolateWouldDo && !inIsolate;
  }

  #fillFields({ profile, language, timeout, packages, inIsolate }: Draft): void {
    this.#profile.value = profile;
    this.#chosenLanguage = language;
    this.#timeout.value = timeout;
    this.#packages.value = packages;
    this.#inIsolate.checked = inIsolate === true;
    this.#changed();
  }

  /** Loading a draft changes every field, and the form adapts once, after the last. */
  #changed(): void {
    if (this.#adapting) return;
    this.#adapting = true;
    queueMicrotask(() => {
      this.#adapting = false;
      this.#adapt();
      this.#onChange();
    });
  }

  #adapt(): void {
    const { draft } = this;
    const { request, faults } = readDraft(draft);
    for (const option of this.#language.options) option.disabled = !isOffered(option.value as Language, draft.profile);
    this.#language.value = request.language ?? "javascript";
    const faultIn = (name: FieldFault["field"]): string | undefined =>
      faults.find(({ field }) => field === name)?.message;
    for (const [name, pane] of this.#panes) pane.show(PROFILE_INPUTS[draft.profile][name], faultIn(name));
    this.#timeout.setCustomValidity(faultIn("timeout") ?? "");
    this.editor.adapt(request);
  }
}
