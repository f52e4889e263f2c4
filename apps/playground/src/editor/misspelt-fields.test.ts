import type { RunRequest } from "@fnq/client";
import { expect, test } from "vitest";
import { misspeltFields } from "./misspelt-fields.ts";

const inputs = {
  blocks: { "My Shop": { orders: [{ total: 1 }], note: "text" }, skipped: null },
  params: { limit: 1, user: { name: "" } },
};

const found = (code: string, profile?: RunRequest["profile"]): string[] =>
  misspeltFields({ code, profile, ...inputs }, () => true).map(({ offset, message }) => `${offset} ${message}`);

test.each([
  ["<myshop.Orders>", '8 myshop has no field "Orders". Did you mean "orders"?'],
  ["<myshop.orders[0].totl> ?? 0", '18 myshop.orders[0] has no field "totl". Did you mean "total"?'],
  ["<myshop.orders.total>", '15 myshop.orders has no field "total".'],
  ["params.user.nme", '12 params.user has no field "nme". Did you mean "name"?'],
  ['params["limt"]', '8 params has no field "limt". Did you mean "limit"?'],
])("%s is flagged", (code, finding) => {
  expect(found(code)).toEqual([finding]);
});

test.each([
  "<myshop.orders.0.total> + <myshop.orders.length> + <myshop.note.length>",
  "<myshop.orders[5].total>",
  "<myshop.coupon> ?? 0",
  "<skipped.anything> + <unknown.field>",
  String.raw`"\<myshop.ordrs>"`,
  "x<myshop.ordrs>y",
  'params.optional + params.limits() + other.params.limt + params.get("x")',
])("%s is not", (code) => {
  expect(found(code)).toEqual([]);
});

test("the tool profile's braces reach blocks and params", () => {
  expect(found("{{myshop.ordrs}} {{ user.nme }} <myshop.ordrs>", "tool")).toHaveLength(2);
});
