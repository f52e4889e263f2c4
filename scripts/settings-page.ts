// Writes docs/settings.md from the schema that validates the settings.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { settingsSchema } from "@fnq/settings";
import type { z } from "zod";

export const SETTINGS_PAGE = join(import.meta.dirname, "../docs/settings.md");

/** Their defaults depend on the machine, and their descriptions say how. */
const COMPUTED = ["RUNNER_PROCESSES", "WORKER_MEMORY_MB"];

const INTRODUCTION = `# Settings

<!-- Written by \`npm run docs:settings\` from packages/settings. -->

Settings are environment variables. They are validated at start: a bad value stops the process, and the message names it. An empty value counts as unset, except for \`EGRESS_ALLOWLIST\`. Numbers are plain digits, and a name ends in its unit unless the description gives one.

| Name | Default | Meaning |
|---|---|---|`;

function row([name, schema]: [string, z.ZodType]): string {
  const value = COMPUTED.includes(name) ? undefined : schema.parse(undefined);
  const shown = String(value ?? "");
  if (!schema.description) throw new Error(`The setting ${name} has no description.`);
  return `| \`${name}\` | ${shown && `\`${shown}\``} | ${schema.description.replaceAll("|", "\\|")} |`;
}

export function settingsPage(): string {
  return `${[INTRODUCTION, ...Object.entries(settingsSchema.shape).map(row)].join("\n")}\n`;
}

if (import.meta.main) writeFileSync(SETTINGS_PAGE, settingsPage());
