import { expect, test } from "vitest";
import { Keyring } from "./keyring.ts";

const [OLD, NEW] = ["a".repeat(64), "b".repeat(64)];
const credentials = {
  env: JSON.parse('{"KEY":"a-secret-value \\ud800","__proto__":"x"}'),
  apis: { a: { url: "https://a.example" } },
};

test("any key of the list opens what it sealed, in another process too", () => {
  const sealed = new Keyring([OLD]).seal(credentials, "tenant 1");
  expect(new Keyring([NEW, OLD]).open(sealed, "tenant 1")).toEqual(credentials);
  expect(() => new Keyring([NEW]).open(sealed, "tenant 1")).toThrow(/ENCRYPTION_KEY/);
});

test("sealed text differs between processes, and opens only unchanged and for its tenant", () => {
  const keyring = new Keyring([NEW]);
  const [sealed, again] = [keyring, new Keyring([NEW])].map((each) => each.seal(credentials, "tenant 1"));
  expect(again.split(".").at(-1)).not.toBe(sealed.split(".").at(-1));
  expect(() => keyring.open(sealed, "tenant 2")).toThrow(/authenticate/);
  expect(() => keyring.open(sealed.replace(/\.[^.]{4}([^.]*)$/, ".AAAA$1"), "tenant 1")).toThrow(/authenticate/);
});
