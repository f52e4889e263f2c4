import { expect, test } from "vitest";
import { Keyring } from "./keyring.ts";

const [OLD, NEW] = ["a".repeat(64), "b".repeat(64)];
const credentials = {
  env: JSON.parse('{"KEY":"a-secret-value \\ud800","__proto__":"x"}'),
  apis: { a: { url: "https://a.example" } },
};

test("any key of the list opens what it sealed, in another process too", () => {
  const sealed = new Keyring([OLD]).seal(credentials, "run 1");
  expect(new Keyring([NEW, OLD]).open(sealed, "run 1")).toEqual(credentials);
  expect(() => new Keyring([NEW]).open(sealed, "run 1")).toThrow(/ENCRYPTION_KEY/);
});

test("sealed text is never the same twice, and opens only unchanged and for its owner", () => {
  const keyring = new Keyring([NEW]);
  const [sealed, again] = [1, 2].map(() => keyring.seal(credentials, "run 1"));
  expect(again.split(".").at(-1)).not.toBe(sealed.split(".").at(-1));
  expect(() => keyring.open(sealed, "run 2")).toThrow(/authenticate/);
  expect(() => keyring.open(sealed.replace(/\.[^.]{4}([^.]*)$/, ".AAAA$1"), "run 1")).toThrow(/authenticate/);
});
