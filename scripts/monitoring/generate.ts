// Writes the monitoring files that are made from others.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse, stringify } from "yaml";
import { dashboard } from "./dashboard.ts";

const root = join(import.meta.dirname, "../..");

// Kustomize cannot put a plain file inside a resource, and Prometheus cannot read a resource.
const rule = {
  apiVersion: "monitoring.coreos.com/v1",
  kind: "PrometheusRule",
  metadata: { name: "fnq" },
  spec: parse(readFileSync(join(root, "monitoring/rules.yml"), "utf8")) as unknown,
};

/** The text of each, by its path. */
export const GENERATED = {
  "monitoring/grafana/dashboard.json": `${JSON.stringify(dashboard, undefined, 2)}\n`,
  "k8s/components/monitoring/prometheus-rule.yaml":
    "# Written by `npm run generate:monitoring` from monitoring/rules.yml.\n" + stringify(rule, { lineWidth: 0 }),
};

if (import.meta.main) for (const [path, text] of Object.entries(GENERATED)) writeFileSync(join(root, path), text);
