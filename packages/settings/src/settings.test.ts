import { expect, test } from "vitest";
import { readSettings } from "./settings.ts";

test("an empty setting takes its default, but an empty allowlist stays empty", () => {
  expect(readSettings({})).toMatchObject({ PORT: 8080, EGRESS_ALLOWLIST: "*", E2B_ENABLED: false });
  expect(readSettings({ PORT: " ", EGRESS_ALLOWLIST: "" })).toMatchObject({ PORT: 8080, EGRESS_ALLOWLIST: "" });
});

test("zero is a value", () => {
  expect(readSettings({ PORT: "0", DRAIN_TIMEOUT_MS: "0" })).toMatchObject({ PORT: 0, DRAIN_TIMEOUT_MS: 0 });
});

test.each([
  ["PORT", "80eighty"],
  ["PORT", "70000"],
  ["EXECUTION_TIMEOUT_FREE", "1.25"],
  ["EXECUTION_TIMEOUT_MAX", "99999999"],
  ["E2B_ENABLED", "perhaps"],
  ["REDIS_URL", "http://user:hunter2@cache"],
  ["ENCRYPTION_KEY", "c0ffee"],
])("a bad %s is named in one line that leaves out its value", (name, value) => {
  const read = (): unknown => readSettings({ [name]: value });
  expect(read).toThrow(new RegExp(`^Bad setting ${name}: .*$`));
  expect(read).not.toThrow(value);
});
