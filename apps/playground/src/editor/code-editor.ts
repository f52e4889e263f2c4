import { acceptCompletion, autocompletion } from "@codemirror/autocomplete";
import { indentWithTab } from "@codemirror/commands";
import { javascript } from "@codemirror/lang-javascript";
import { python } from "@codemirror/lang-python";
import { indentUnit } from "@codemirror/language";
import { setDiagnostics } from "@codemirror/lint";
import { Compartment, EditorState, type Extension } from "@codemirror/state";
import { EditorView, highlightActiveLineGutter, keymap, lineNumbers } from "@codemirror/view";
import type { RunRequest } from "@fnq/client";
import type { CheckResult, Language } from "@fnq/protocol";
import { common, editing, replaceText } from "./base.ts";
import { failingLine, setFailingLine } from "./failing-line.ts";
import { knownReferences } from "./known-references.ts";
import { references } from "./references.ts";

const SYNTAX: Record<Language, Extension> = { javascript: javascript(), python: [python(), indentUnit.of("    ")] };
/** Typing anything else gives Tab back to the editor sooner. */
const WAY_OUT_MS = 10_000;
const TOKEN = /^(?:<[^<>]+>|\{\{[^{}]+\}\}|[\p{L}\p{N}_$]+|.)/u;

/** Counts from 1, as the API does. */
export interface CodePosition {
  line: number;
  column?: number;
}

/** The editor of the function itself. */
export class CodeEditor {
  readonly #view: EditorView;
  readonly #dialect = new Compartment();

  constructor(parent: HTMLElement, code: string, onChange: () => void) {
    const extensions = [
      common("Code"),
      EditorView.contentAttributes.of({ "aria-describedby": "way-out" }),
      editing(onChange),
      lineNumbers(),
      highlightActiveLineGutter(),
      autocompletion({ icons: false }),
      keymap.of([{ key: "Tab", run: acceptCompletion }, indentWithTab]),
      // The first Escape may be spent on closing a list of completions, and must open the way out all the same.
      EditorView.domEventObservers({
        keydown: ({ key }, view) => void (key === "Escape" && view.setTabFocusMode(WAY_OUT_MS)),
      }),
      failingLine,
      this.#dialect.of([]),
    ];
    this.#view = new EditorView({ parent, state: EditorState.create({ doc: code, extensions }) });
  }

  get text(): string {
    return this.#view.state.doc.toString();
  }

  set text(code: string) {
    replaceText(this.#view, code);
  }

  /** Highlights and completes by the request's language, profile and inputs. */
  adapt(request: RunRequest): void {
    const dialect = [SYNTAX[request.language ?? "javascript"], references(knownReferences(request))];
    this.#view.dispatch({ effects: this.#dialect.reconfigure(dialect) });
  }

  underline(diagnostics: CheckResult["diagnostics"]): void {
    const { state } = this.#view;
    const ranges = diagnostics.map(({ message, ...position }) => {
      const from = this.#offset(position);
      const token = TOKEN.exec(state.sliceDoc(from, state.doc.lineAt(from).to))?.[0] ?? "";
      return { from, to: from + token.length, message, severity: "error" as const };
    });
    // The list of problems takes its room from the editor, and must not cover the line being typed.
    this.#view.dispatch(setDiagnostics(state, ranges), { scrollIntoView: this.#view.hasFocus && ranges.length > 0 });
  }

  markFailure(position: CodePosition | undefined): void {
    const offset = position && this.#offset(position);
    this.#view.dispatch({
      effects: [setFailingLine.of(offset), ...(offset === undefined ? [] : [EditorView.scrollIntoView(offset)])],
    });
  }

  goTo(position: CodePosition): void {
    this.#view.dispatch({ selection: { anchor: this.#offset(position) }, scrollIntoView: true });
    this.#view.focus();
  }

  #offset({ line, column = 1 }: CodePosition): number {
    const { doc } = this.#view.state;
    const { from, to } = doc.line(Math.min(Math.max(line, 1), doc.lines));
    return Math.min(from + Math.max(column - 1, 0), to);
  }
}
