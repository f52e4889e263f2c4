// What the page's editors have in common. Their look is in styles/editor.css.
import { closeBrackets, closeBracketsKeymap } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap, isolateHistory } from "@codemirror/commands";
import { bracketMatching, indentOnInput, syntaxHighlighting } from "@codemirror/language";
import type { Extension } from "@codemirror/state";
import { EditorView, highlightSpecialChars, keymap } from "@codemirror/view";
import { classHighlighter } from "@lezer/highlight";
import { find } from "../dom.ts";

export function common(label: string): Extension {
  return [
    EditorView.cspNonce.of(find("#style").nonce ?? ""),
    EditorView.contentAttributes.of({ "aria-label": label }),
    syntaxHighlighting(classHighlighter),
    highlightSpecialChars(),
  ];
}

export function editing(onChange: () => void): Extension {
  return [
    history(),
    indentOnInput(),
    bracketMatching(),
    closeBrackets(),
    keymap.of([...closeBracketsKeymap, ...defaultKeymap, ...historyKeymap]),
    EditorView.updateListener.of(({ docChanged }) => docChanged && onChange()),
  ];
}

/** One step of the editor's history, so that loading an example over one's work can be undone. */
export function replaceText(view: EditorView, text: string): void {
  view.dispatch({
    changes: { from: 0, to: view.state.doc.length, insert: text },
    selection: { anchor: 0 },
    annotations: isolateHistory.of("full"),
    scrollIntoView: view.hasFocus,
  });
  view.scrollDOM.scrollTo(0, 0);
}
