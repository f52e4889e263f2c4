import { StateEffect, StateField } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView } from "@codemirror/view";

const FAILED = Decoration.line({ class: "failing-line" });

/** Takes an offset within the line, or nothing to clear the mark. */
export const setFailingLine = StateEffect.define<number | undefined>();

/** The line at which the last run failed. */
export const failingLine = StateField.define<DecorationSet>({
  create: () => Decoration.none,
  update(marks, { effects, docChanged, newDoc }) {
    const effect = effects.findLast((each) => each.is(setFailingLine));
    if (!effect) return docChanged ? Decoration.none : marks;
    return effect.value === undefined
      ? Decoration.none
      : Decoration.set(FAILED.range(newDoc.lineAt(effect.value).from));
  },
  provide: (field) => EditorView.decorations.from(field),
});
