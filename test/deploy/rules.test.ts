import { expect, test } from "vitest";
import { GENERATED } from "../../scripts/monitoring/generate.ts";
import { ALERTS } from "./monitoring-files.ts";
import { read, tool } from "./tools.ts";

test("promtool accepts the configuration and its rules", async () => {
  const report = await tool(["promtool", "check", "config", "--lint-fatal", "monitoring/prometheus.yml"]);
  expect(report).toContain(`SUCCESS: ${ALERTS.length} rules found`);
});

test("the rules pass their unit tests", async () => {
  expect(await tool(["promtool", "test", "rules", "test/deploy/rules.test.yml"])).toContain("SUCCESS");
});

test.each(ALERTS)("$alert has a unit test and a runbook entry", ({ alert, annotations }) => {
  expect(read("test/deploy/rules.test.yml")).toContain(`ALERTS{alertname="${alert}"`);
  expect(annotations.runbook).toBe(`docs/runbook.md#${alert.toLowerCase()}`);
  expect(read("docs/runbook.md")).toContain(`\n## ${alert}\n`);
});

test.each(Object.entries(GENERATED))("%s is as `npm run generate:monitoring` writes it", (path, text) => {
  expect(read(path)).toBe(text);
});
