import { expect, test } from "vitest";
import { parseUrl } from "./host-names.ts";

const long = "中".repeat(1025);

test.each([
  ["http://HOST/"],
  [" ht\ntp:\\\\user@HOST:80"],
  ["https:HOST"],
  ["blob:https://HOST/id"],
  ["//HOST", "http://base.test/"],
  ["/path", "http://HOST/"],
])("%j with an overlong host is no URL", (...parts) => {
  const withHost = (host) => parseUrl(...parts.map((part) => part.replace("HOST", host)));
  expect(withHost("中")?.origin).toContain("xn--fiq");
  expect(withHost(long)).toBeNull();
});

test.each(["http://user:LONG@host.test/", "http://host.test/LONG", "http://host.test?LONG", "data:,LONG"])(
  "%s is long elsewhere, and parses",
  (url) => expect(parseUrl(url.replace("LONG", long))).toEqual(new URL(url.replace("LONG", long))),
);
