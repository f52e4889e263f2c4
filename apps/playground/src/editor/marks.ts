import type { Extension } from "@codemirror/state";
import { Decoration, MatchDecorator, ViewPlugin, type ViewUpdate } from "@codemirror/view";

/** Gives the matches in view the class that `classOf` names, if it names one. */
export function markMatches(regexp: RegExp, classOf: (match: RegExpExecArray) => string | undefined): Extension {
  const matcher = new MatchDecorator({
    regexp,
    decoration(match) {
      const name = classOf(match);
      return name ? Decoration.mark({ class: name }) : null;
    },
  });
  return ViewPlugin.define(
    (view) => ({
      marks: matcher.createDeco(view),
      update(update: ViewUpdate) {
        this.marks = matcher.updateDeco(update, this.marks);
      },
    }),
    { decorations: ({ marks }) => marks },
  );
}
