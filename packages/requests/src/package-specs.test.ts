import { readSettings } from "@fnq/settings";
import { expect, test } from "vitest";
import { readRunRequest } from "./read-request.ts";

const settings = readSettings({});
const read = (language: string, spec: string) => () =>
  readRunRequest(JSON.stringify({ code: "", language, packages: ["fine", spec] }), settings).spec.packages;
const each = (language: string, specs: string[]) => specs.map((spec) => [language, spec] as const);

const NEVER = [
  "-e .",
  "--registry=x",
  ".",
  "../x",
  "/x",
  "x\n",
  " x",
  "x.tgz",
  "file:x",
  "git+ssh://example.com/x",
  "https://example.com/x",
];

test.each([
  ...each("python", [
    "pandas==2.2.3",
    "zope.interface",
    "httpx[http2, cli]>=0.27,<1",
    "A_b ~= 1.0",
    "x==1.*",
    "x==1!2+local",
  ]),
  ...each("javascript", ["lodash@4", "lodash.get", "@scope/name@^1.2.3-beta.1", "x@latest", "x@>=1 <2 || 3.x", "x@*"]),
])("%s takes %j", (language, spec) => {
  expect(read(language, spec)()).toEqual(["fine", spec]);
});

test.each([
  ...each("python", [
    ...NEVER,
    "x @ https://example.com/x",
    "x.whl",
    "x.tar.gz[a]",
    "x==1.zip",
    "x; os_name == 'a'",
    "x@1",
    "x=1",
  ]),
  ...each("javascript", [
    ...NEVER,
    "owner/repo",
    "x@owner/repo",
    "x@npm:y",
    "x@.",
    "x@~/y",
    "x@y.tar.gz",
    "x@",
    "x==1",
  ]),
])("%s refuses %j, naming the field", (language, spec) => {
  expect(read(language, spec)).toThrow(
    expect.objectContaining({ code: "invalid_request", message: expect.stringMatching(/^packages\.1: /) }),
  );
});
