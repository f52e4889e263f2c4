import * as fc from "fast-check";
import { expect, test } from "vitest";
import { completionEdit } from "./completion-edit.ts";

const knownPaths = ["order", "order.items", "order.total", "order.items[0]", "order.items[0].sku"];

/** `text` starts with a reference, and has `|` for the cursor. */
function completed(text: string, label: string): string {
  const [, opener = "", typed = "", after = ""] = /^(<|\{\{)(.*?)\|(.*)$/s.exec(text) ?? [];
  const { insert, replaces } = completionEdit(label, { typed, after, closer: opener === "<" ? ">" : "}}", knownPaths });
  return opener + insert + after.slice(replaces);
}

test.each([
  ["<ord|", "order", "<order>"],
  ["<ord|.items>", "order", "<order.items>"],
  ["<ord|r.items> and more", "order", "<order.items> and more"],
  ["<ord|.items[0].sku>", "order.items", "<order.items[0].sku>"],
  ["<ord|.items>", "order.total", "<order.total>"],
  ["<order.to|tl>;", "order.total", "<order.total>;"],
  ["<order.|items> of them", "order.total", "<order.total> of them"],
  ["<order.it|ems> in it", "order.items", "<order.items> in it"],
  ["<order.it|limit>3", "order.items", "<order.items>limit>3"],
  ["<order.it|limit>=3", "order.items", "<order.items>limit>=3"],
  ["<order.it|total> max", "order.items", "<order.items>total> max"],
  ["<order.it|a.b>-1", "order.items", "<order.items>a.b>-1"],
  ["<order.it| and a>b", "order.items", "<order.items> and a>b"],
  ["<order.it|limit > 3", "order.items", "<order.items>limit > 3"],
  ["{{ord|}}", "order", "{{order}}"],
  ["{{ord|.items }}", "order", "{{order.items}}"],
  ["{{ord|a>b", "order", "{{order}}a>b"],
])("%s with %s gives %s", (text, label, expected) => {
  expect(completed(text, label)).toBe(expected);
});

test("a comparison that follows the cursor is never touched", () => {
  const comparison = fc.stringMatching(/^[a-d][a-d.]{0,6}>=? ?[a-d\d(]$/);
  const isKept = (after: string, label: string): boolean =>
    completed(`<order.|${after}`, label) === `<${label}>${after}`;
  fc.assert(fc.property(comparison, fc.constantFrom(...knownPaths), isKept), { seed: 3 });
});
