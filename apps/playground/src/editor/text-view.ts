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
  /** Whether the view keeps to the end of the text. A reader who has scrolled up stays there. */
  #following = true;
  #scrollTop = 0;

  constructor(parent: HTMLElement, label: string, extension: Extension) {
    this.#extensions = [
      common(label),
      EditorState.readOnly.of(true),
      EditorView.contentAttributes.of({ inputmode: "none" }),
      EditorView.lineWrapping,
      keymap.of(standardKeymap),
      // Heights out of view are estimates, so the end moves as it is drawn. `scrollIntoView` would move the page too.
      EditorView.updateListener.of(({ geometryChanged, view: { scrollDOM } }) => {
        if (geometryChanged && this.#following) scrollDOM.scrollTop = scrollDOM.scrollHeight;
      }),
      extension,
    ];
    this.#view = new EditorView({ parent });
    // Captured, to come before the update that the editor makes of it.
    parent.addEventListener("scroll", () => this.#scrolled(), { capture: true });
    this.show("");
  }

  show(text: string, whenEmpty = ""): void {
    this.#pending = "";
    this.#following = text === "";
    this.#view.scrollDOM.scrollTop = this.#scrollTop = 0;
    const extensions = [this.#extensions, whenEmpty ? placeholder(whenEmpty) : []];
    this.#view.setState(EditorState.create({ doc: text, extensions }));
  }

  /** However many pieces arrive, the view changes once a frame. */
  append(text: string): void {
    if (!this.#pending) requestAnimationFrame(() => this.#flush());
    this.#pending += text;
  }

  /** Being far from the end is not enough to stop following, as new text has just moved the end. */
  #scrolled(): void {
    const { scrollTop, scrollHeight, clientHeight } = this.#view.scrollDOM;
    if (scrollHeight - scrollTop - clientHeight < NEAR_END_PX) this.#following = true;
    else if (scrollTop < this.#scrollTop) this.#following = false;
    this.#scrollTop = scrollTop;
  }

  #flush(): void {
    if (!this.#pending) return;
    this.#view.dispatch({ changes: { from: this.#view.state.doc.length, insert: this.#pending } });
    this.#pending = "";
  }
}
