// npm run bench -- [--chart FILE] [ROW...]. Prints a Markdown table, and exits with 1 if a target is missed.
import { writeFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { chart } from "./chart.ts";
import { againstBaseline } from "./rows/against-baseline.ts";
import { cluster } from "./rows/cluster.ts";
import { crowds } from "./rows/crowds.ts";
import { features } from "./rows/features.ts";
import { growing } from "./rows/growth.ts";
import { waysIn } from "./rows/interfaces.ts";
import { reading } from "./rows/reading.ts";
import { requestFields } from "./rows/request-fields.ts";
import { sharing } from "./rows/sharing.ts";
import { workerd } from "./rows/workerd.ts";
import { type Result, Stage } from "./stage.ts";

const ROWS = {
  ...againstBaseline,
  workerd,
  ...features,
  fields: requestFields,
  ...crowds,
  ...sharing,
  cluster,
  ...waysIn,
  reading,
  ...growing,
};

const { values, positionals } = parseArgs({ allowPositionals: true, options: { chart: { type: "string" } } });
const unknown = positionals.find((name) => !Object.hasOwn(ROWS, name));
if (unknown) {
  console.error(`There is no row "${unknown}". The rows are: ${Object.keys(ROWS).join(", ")}.`);
  process.exit(2);
}

function report({ label, value, unit, target, detail }: Result): void {
  const show = (number: number): string =>
    `${number >= 100 ? number.toFixed(0) : Number(number.toPrecision(3))}${unit === "x" || unit === "%" ? "" : " "}${unit}`;
  const missed = target && ("atLeast" in target ? value < target.atLeast : value > target.atMost);
  const goal = !target ? "" : "atLeast" in target ? `≥ ${show(target.atLeast)}` : `≤ ${show(target.atMost)}`;
  console.log(`| ${label} | ${show(value)} | ${goal}${missed ? ", missed" : ""} | ${detail} |`);
  if (missed) process.exitCode = 1;
}

const stage = new Stage();
process.once("SIGINT", () => void stage.close().finally(() => process.exit(130)));

console.log("| What | Measured | Target | Detail |\n|---|---|---|---|");
const all: Result[] = [];
for (const [name, row] of Object.entries(ROWS)) {
  if (positionals.length > 0 && !positionals.includes(name)) continue;
  const results = [await row(stage).finally(() => stage.close())].flat();
  results.forEach(report);
  all.push(...results);
}
if (values.chart) writeFileSync(values.chart, chart(all.filter((result) => result.bar)));
