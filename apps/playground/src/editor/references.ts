// Completes and colours references. This goes by their shape; the check has the last word on what they mean.
import {
  type Completion,
  type CompletionContext,
  type CompletionResult,
  insertCompletionText,
  pickedCompletion,
} from "@codemirror/autocomplete";
import { EditorState, type Extension, Prec } from "@codemirror/state";
import { blockKey } from "@fnq/protocol";
import type { KnownReferences } from "./known-references.ts";
import { markMatches } from "./marks.ts";

type Opener = keyof KnownReferences;

const CLOSERS = { "<": ">", "{{": "}}" };
const PATH = String.raw`[\p{L}\p{M}\p{N}_][\p{L}\p{M}\p{N}_.\[\] \-]*`;
/** Straight after an operand, `<` compares. */
const OPENER = String.raw`((?<![\p{L}\p{N}_$)\]])<|\{\{)(?:(?<=\{) *)?`;
const UNFINISHED = new RegExp(`${OPENER}(${PATH})?$`, "u");
const FINISHED = new RegExp(String.raw`${OPENER}(${PATH})(?:>|\}\})`, "gu");
const REST = new RegExp(String.raw`^(?:[.\[]?${PATH}| *)((?<! )>|\}\})`, "u");
const LOOK_AROUND = 300;

const rootOf = (path: string): string => blockKey(path.split(/[.[]/, 1)[0] ?? "");

/** Writes the path and its closing bracket, in place of whatever is left of the reference after the cursor. */
function closedBy(closer: string): Completion["apply"] {
  return (view, completion, from, to) => {
    const rest = REST.exec(view.state.sliceDoc(to, to + LOOK_AROUND));
    const end = rest?.[1] === closer ? to + rest[0].length : to;
    view.dispatch({
      ...insertCompletionText(view.state, completion.label + closer, from, end),
      annotations: pickedCompletion.of(completion),
    });
  };
}

function complete(known: KnownReferences, { state, pos }: CompletionContext): CompletionResult | null {
  const match = UNFINISHED.exec(state.sliceDoc(Math.max(pos - LOOK_AROUND, 0), pos));
  if (!match) return null;
  const opener = match[1] as Opener;
  const apply = closedBy(CLOSERS[opener]);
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
      markMatches(FINISHED, ([, opener, path = ""]) =>
        roots[opener as Opener].has(rootOf(path)) ? "reference" : undefined,
      ),
    ),
  ];
}
