import { acceptCompletion, autocompletion } from "@codemirror/autocomplete";
import { indentWithTab, isolateHistory } from "@codemirror/commands";
import { javascript } from "@codemirror/lang-javascript";
import { python } from "@codemirror/lang-python";
import { indentUnit, syntaxTree } from "@codemirror/language";
import { type Diagnostic, setDiagnostics } from "@codemirror/lint";
import { Compartment, EditorState, type Extension } from "@codemirror/state";
import { EditorView, highlightActiveLineGutter, keymap, lineNumbers } from "@codemirror/view";
import type { RunRequest } from "@fnq/client";
import { common, editing, loadText } from "./base.ts";
import { failingLine, setFailingLine } from "./failing-line.ts";
import { knownReferences } from "./known-references.ts";
import { misspeltFields } from "./misspelt-fields.ts";
import { references } from "./references.ts";

const SYNTAX = {
  javascript: javascript(),
  typescript: javascript({ typescript: true }),
  python: [python(), indentUnit.of("    ")],
};
/** Typing anything else gives Tab back to the editor sooner. */
const WAY_OUT_MS = 10_000;
const TOKEN = /^(?:<[^<>]+>|\{\{[^{}]+\}\}|[\p{L}\p{N}_$]+|.)/u;

/** Counts from 1, as the API does. */
export interface CodePosition {
  line: number;
  column?: number;
}

/** Something to tell the author about the code. A problem stops it from running, and a warning does not. */
export interface Finding extends Partial<CodePosition> {
  message: string;
  severity: "problem" | "warning";
}

/** The editor of the function itself. */
export class CodeEditor {
  readonly #view: EditorView;
  readonly #extensions: Extension;
  readonly #dialect = new Compartment();

  constructor(parent: HTMLElement, code: string, onChange: () => void) {
    this.#extensions = [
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
    this.#view = new EditorView({ parent, state: EditorState.create({ doc: code, extensions: this.#extensions }) });
  }

  get text(): string {
    return this.#view.state.doc.toString();
  }

  set text(code: string) {
    loadText(this.#view, code, this.#extensions);
  }

  /** Unlike setting `text`, this is one step of the history. The editor takes the focus, so that undo goes to it. */
  replace(code: string): void {
    const changes = { from: 0, to: this.#view.state.doc.length, insert: code };
    this.#view.dispatch({ changes, annotations: isolateHistory.of("full") });
    this.goTo({ line: 1 });
  }

  /** Highlights and completes by the request's language, profile and inputs. */
  adapt(request: RunRequest): void {
    const dialect = [SYNTAX[request.language ?? "javascript"], references(knownReferences(request))];
    this.#view.dispatch({ effects: this.#dialect.reconfigure(dialect) });
  }

  /** `request` must hold this editor's text. */
  misspeltFields(request: RunRequest): Omit<Finding, "severity">[] {
    const { state } = this.#view;
    const isCode = (offset: number): boolean => !/Comment|RegExp/.test(syntaxTree(state).resolveInner(offset, 1).name);
    return misspeltFields(request, isCode).map(({ offset, message }) => {
      const { number, from } = state.doc.lineAt(offset);
      return { message, line: number, column: offset - from + 1 };
    });
  }

  underline(findings: Finding[]): void {
    const { state } = this.#view;
    const ranges = findings.flatMap(({ message, severity, line, column }): Diagnostic[] => {
      if (line === undefined) return [];
      const from = this.#offset({ line, column });
      const token = TOKEN.exec(state.sliceDoc(from, state.doc.lineAt(from).to))?.[0] ?? "";
      return [{ from, to: from + token.length, message, severity: severity === "problem" ? "error" : severity }];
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
