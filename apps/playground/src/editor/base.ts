// What the page's editors have in common. Their look is in styles/editor.css.
import { closeBrackets, closeBracketsKeymap } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { bracketMatching, indentOnInput, syntaxHighlighting } from "@codemirror/language";
import { EditorState, type Extension } from "@codemirror/state";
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

/** Starts again with this text and an empty history. An undo that reached into another draft would mix the two. */
export function loadText(view: EditorView, doc: string, extensions: Extension): void {
  view.setState(EditorState.create({ doc, extensions }));
  view.scrollDOM.scrollTo(0, 0);
}
