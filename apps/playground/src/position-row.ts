import { make, withClass } from "./dom.ts";
import type { CodePosition } from "./editor/code-editor.ts";

export type GoTo = (position: CodePosition) => void;

/** A remark about the code. With a line and an editor to go to, it is a button that leads there. */
export function positionRow({ line, column }: Partial<CodePosition>, remark: Node | string, goTo?: GoTo): HTMLElement {
  if (line === undefined) return withClass("position", make("div", remark));
  const row = withClass("position", make(goTo ? "button" : "div", make("span", `Line ${line}`), " ", remark));
  row.onclick = () => goTo?.({ line, column });
  return row;
}
