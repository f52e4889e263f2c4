import { json } from "@codemirror/lang-json";
import { EditorView, placeholder } from "@codemirror/view";
import { find } from "./dom.ts";
import { INPUT_TITLES, type InputName } from "./draft.ts";
import { common, editing, replaceText } from "./editor/base.ts";

/** One JSON field of the request. */
export class InputPane {
  readonly #element: HTMLElement;
  readonly #view: EditorView;

  constructor(name: InputName, text: string, onChange: () => void) {
    this.#element = find(".pane", document.importNode(find<HTMLTemplateElement>("#input-pane").content, true));
    this.#element.id = name;
    find(".title", this.#element).textContent = INPUT_TITLES[name];
    find("#inputs").append(this.#element);
    this.#view = new EditorView({
      parent: find(".editor", this.#element),
      doc: text,
      extensions: [common(INPUT_TITLES[name]), editing(onChange), json(), EditorView.lineWrapping, placeholder("{}")],
    });
  }

  get text(): string {
    return this.#view.state.doc.toString();
  }

  set text(text: string) {
    replaceText(this.#view, text);
  }

  /** A pane that the code has no way to read is hidden. */
  show(howCodeReadsIt: string | undefined, fault: string | undefined): void {
    this.#element.hidden = howCodeReadsIt === undefined;
    find(".hint", this.#element).textContent = howCodeReadsIt ?? "";
    find(".fault", this.#element).textContent = fault ?? "";
  }

  focus(): void {
    this.#view.focus();
  }
}
