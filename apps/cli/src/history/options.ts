import type { RunFilter } from "@fnq/client";
import { FINAL_STATUSES } from "@fnq/protocol";
import { type Command, Option } from "commander";
import { count } from "../count-option.ts";

export interface RunsOptions extends RunFilter {
  limit: number;
  follow?: boolean;
  url: string;
  apiKey?: string;
  json?: boolean;
}

export function addRunsOptions(command: Command): Command {
  return command
    .option("--tenant <name>", "only this tenant's runs")
    .option("--workflow <id>", "only this workflow's runs")
    .addOption(new Option("--status <status>", "only runs that ended so").choices(FINAL_STATUSES))
    .option("-n, --limit <count>", "how many of the latest to list", count, 20)
    .option("-f, --follow", "list them oldest first, then each further run as it ends")
    .option("--url <url>", "the fnq server", "http://127.0.0.1:8080")
    .addOption(new Option("--api-key <key>", "the key for --url").env("FNQ_API_KEY"))
    .option("--json", "print each summary as a line of JSON");
}
