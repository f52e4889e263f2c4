import { json } from "@codemirror/lang-json";
import type { Extension } from "@codemirror/state";
import { EditorView, placeholder } from "@codemirror/view";
import { find, fromTemplate } from "./dom.ts";
import { INPUT_TITLES, type InputName } from "./draft.ts";
import { common, editing, loadText } from "./editor/base.ts";

/** What an empty pane shows. */
const SHAPES: Record<InputName, string> = {
  params: `Like { "name": "any JSON" }`,
  blocks: `Like { "block": { "field": 1 } }`,
  env: `Like { "NAME": "text" }`,
  context: `Like { "name": "any JSON" }`,
  apis: `Like { "stock": {
  "url": "https://…/{sku}",
  "method": "GET",
  "headers": { "X-Key": "…" }
} }`,
};

/** One JSON field of the request. */
export class InputPane {
  readonly #element: HTMLElement;
  readonly #view: EditorView;
  readonly #extensions: Extension;

  constructor(name: InputName, text: string, onChange: () => void) {
    this.#element = find(".pane", fromTemplate("#input-pane"));
    this.#element.id = name;
    find(".title", this.#element).textContent = INPUT_TITLES[name];
    find("#inputs").append(this.#element);
    const shape = placeholder(SHAPES[name]);
    this.#extensions = [common(INPUT_TITLES[name]), editing(onChange), json(), EditorView.lineWrapping, shape];
    this.#view = new EditorView({ parent: find(".editor", this.#element), doc: text, extensions: this.#extensions });
  }

  get text(): string {
    return this.#view.state.doc.toString();
  }

  set text(text: string) {
    loadText(this.#view, text, this.#extensions);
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
