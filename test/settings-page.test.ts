import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { SETTINGS_PAGE, settingsPage } from "../scripts/settings-page.ts";

/** The formatter pads a table's cells. */
const unpadded = (page: string): string => page.replaceAll(/ +/g, " ").replaceAll(/ ?-{3,} ?/g, "---");

test("docs/settings.md is current (npm run docs:settings writes it)", () => {
  expect(unpadded(readFileSync(SETTINGS_PAGE, "utf8"))).toBe(unpadded(settingsPage()));
});
