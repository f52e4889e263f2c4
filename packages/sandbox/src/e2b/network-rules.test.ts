import { EgressPolicy } from "@fnq/egress";
import { expect, test } from "vitest";
import { installRules, networkRules } from "./network-rules.ts";

const allowances = (list: string) => new EgressPolicy(list).allowances;

test.each([
  ["", []],
  [
    "api.example.com, *.example.org, 203.0.113.7, 10.1.0.0/16",
    ["api.example.com", "*.example.org", "203.0.113.7/32", "10.1.0.0/16"],
  ],
  ["example.com:80, example.com:443", ["example.com"]],
  ["example.com:443, *.example.org:8080, 10.0.0.1:5432, *:443, 2001:db8::/32", []],
])("%j opens %j and nothing else", (list, allowOut) => {
  expect(networkRules(allowances(list))).toEqual({ allowOut, denyOut: ["0.0.0.0/0"] });
});

test("* closes the addresses that are not public, except those that are listed", () => {
  const { allowOut, denyOut } = networkRules(allowances("*, 10.1.0.0/16, internal.example.com, 10.2.0.1:80"));
  expect(allowOut).toEqual(["10.1.0.0/16"]);
  expect(denyOut).toEqual(expect.arrayContaining(["10.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "100.64.0.0/10"]));
  const policy = new EgressPolicy("*");
  expect(denyOut.filter((range) => policy.allows("", range.replace(/\/.*/, ""), 80))).toEqual([]);
});

test("an install reaches its registries, whatever their ports", () => {
  expect(installRules(allowances("packages.example.com:443"))).toEqual({
    allowOut: ["packages.example.com"],
    denyOut: ["0.0.0.0/0"],
  });
});
