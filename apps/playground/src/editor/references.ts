// Completes and colours references.
import {
  type Completion,
  type CompletionContext,
  type CompletionResult,
  insertCompletionText,
  pickedCompletion,
} from "@codemirror/autocomplete";
import { EditorState, type Extension, Prec } from "@codemirror/state";
import { completionEdit } from "./completion-edit.ts";
import type { KnownReferences } from "./known-references.ts";
import { markMatches } from "./marks.ts";
import { CLOSERS, FINISHED, type Opener, rootOf, UNFINISHED } from "./reference-shape.ts";

const LOOK_AROUND = 300;

function complete(known: KnownReferences, { state, pos }: CompletionContext): CompletionResult | null {
  const match = UNFINISHED.exec(state.sliceDoc(Math.max(pos - LOOK_AROUND, 0), pos));
  if (!match) return null;
  const opener = match[1] as Opener;
  const apply: Completion["apply"] = (view, completion, from, to) => {
    const { insert, replaces } = completionEdit(completion.label, {
      typed: view.state.sliceDoc(from, to),
      after: view.state.sliceDoc(to, to + LOOK_AROUND),
      closer: CLOSERS[opener],
      knownPaths: known[opener].map(({ path }) => path),
    });
    view.dispatch({
      ...insertCompletionText(view.state, insert, from, to + replaces),
      annotations: pickedCompletion.of(completion),
    });
  };
  return {
    from: pos - (match[2] ?? "").length,
    // The boost puts them above the language's own words.
    options: known[opener].map(({ path, preview }) => ({ label: path, detail: preview, apply, boost: 99 })),
  };
}

export function references(known: KnownReferences): Extension {
  const rootsOf = (opener: Opener): Set<string> => new Set(known[opener].map(({ path }) => rootOf(path)));
  const roots = { "<": rootsOf("<"), "{{": rootsOf("{{") };
  const languageData = [{ autocomplete: (context: CompletionContext) => complete(known, context) }];
  return [
    EditorState.languageData.of(() => languageData),
    // The lowest precedence makes the outermost element, so a reference is one piece around its tokens.
    Prec.lowest(
      markMatches(new RegExp(FINISHED), ([, opener, path = ""]) =>
        roots[opener as Opener].has(rootOf(path)) ? "reference" : undefined,
      ),
    ),
  ];
}
