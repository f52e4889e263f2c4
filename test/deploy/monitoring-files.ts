// The queries that the deployment's own files hold.
import { parse } from "yaml";
import { read } from "./tools.ts";

interface Alert {
  alert: string;
  expr: string;
  annotations: { runbook: string };
}

const rules = parse(read("monitoring/rules.yml")) as { groups: { rules: Alert[] }[] };
export const ALERTS = rules.groups.flatMap((group) => group.rules);

const dashboard = JSON.parse(read("monitoring/grafana/dashboard.json")) as {
  panels: { targets?: { expr: string }[] }[];
};
export const DASHBOARD_QUERIES = dashboard.panels.flatMap(({ targets = [] }) => targets.map(({ expr }) => expr));

const scaler = parse(read("k8s/components/keda/scaled-object.yaml")) as {
  spec: { triggers: { metadata: { query?: string } }[] };
};
export const SCALER_QUERY = scaler.spec.triggers.find(({ metadata }) => metadata.query)?.metadata.query ?? "";
