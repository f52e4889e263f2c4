import { standardKeymap } from "@codemirror/commands";
import { EditorState, type Extension } from "@codemirror/state";
import { EditorView, keymap, placeholder } from "@codemirror/view";
import { common } from "./base.ts";

const NEAR_END_PX = 24;

/** Text to read, select and copy. Only the part in view is in the DOM, so its size does not matter. */
export class TextView {
  readonly #view: EditorView;
  readonly #extensions: Extension;
  #pending = "";

  constructor(parent: HTMLElement, label: string, extension: Extension) {
    this.#extensions = [
      common(label),
      EditorState.readOnly.of(true),
      EditorView.contentAttributes.of({ inputmode: "none" }),
      EditorView.lineWrapping,
      keymap.of(standardKeymap),
      extension,
    ];
    this.#view = new EditorView({ parent });
    this.show("");
  }

  show(text: string, whenEmpty = ""): void {
    this.#pending = "";
    const extensions = [this.#extensions, whenEmpty ? placeholder(whenEmpty) : []];
    this.#view.setState(EditorState.create({ doc: text, extensions }));
  }

  /** However many pieces arrive, the view changes once a frame. */
  append(text: string): void {
    if (!this.#pending) requestAnimationFrame(() => this.#flush());
    this.#pending += text;
  }

  #flush(): void {
    if (!this.#pending) return;
    const { state, scrollDOM } = this.#view;
    // A reader who has scrolled up stays there.
    const following = scrollDOM.scrollHeight - scrollDOM.scrollTop - scrollDOM.clientHeight < NEAR_END_PX;
    const changes = state.changes({ from: state.doc.length, insert: this.#pending });
    this.#pending = "";
    this.#view.dispatch({ changes, effects: following ? EditorView.scrollIntoView(changes.newLength) : [] });
  }
}
