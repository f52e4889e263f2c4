// Grafana's JSON for the few kinds of panel that the dashboard uses, and their layout.

const DATASOURCE = { type: "prometheus", uid: "${datasource}" };
const COLUMNS = 24;

/** PromQL by its legend. */
type Queries = Record<string, string>;
type Step = [color: "green" | "orange" | "red" | "text", from?: number];

export interface Panel {
  type: "stat" | "timeseries";
  title: string;
  description: string;
  targets: { refId: string; expr: string; legendFormat: string; instant: boolean }[];
  fieldConfig: object;
  options: object;
}

const targetsOf = (queries: Queries, instant: boolean): Panel["targets"] =>
  Object.entries(queries).map(([legendFormat, expr], index) => ({
    refId: String.fromCharCode(65 + index),
    expr,
    legendFormat,
    instant,
  }));

/** One number, as it is now, coloured by the last of `steps` that it has reached. */
export function stat(title: string, description: string, unit: string, query: string, ...steps: Step[]): Panel {
  const thresholds = { mode: "absolute", steps: steps.map(([color, value = null]) => ({ color, value })) };
  return {
    type: "stat",
    title,
    description,
    targets: targetsOf({ [title]: query }, true),
    fieldConfig: { defaults: { unit, thresholds } },
    options: { colorMode: "value", graphMode: "none", reduceOptions: { calcs: ["lastNotNull"] } },
  };
}

export function graph(title: string, description: string, unit: string, queries: Queries): Panel {
  return {
    type: "timeseries",
    title,
    description,
    targets: targetsOf(queries, false),
    fieldConfig: { defaults: { unit, min: 0, noValue: "None", custom: { fillOpacity: 10 } } },
    options: { tooltip: { mode: "multi", sort: "desc" } },
  };
}

/** Sections by their titles. Each is a list of lines, whose panels share the width. */
export function layOut(sections: Record<string, Panel[][]>): object[] {
  const placed: object[] = [];
  let y = 0;
  for (const [title, lines] of Object.entries(sections)) {
    placed.push({ type: "row", title, collapsed: false, gridPos: { x: 0, y: y++, w: COLUMNS, h: 1 } });
    for (const line of lines) {
      const [w, h] = [COLUMNS / line.length, line[0]?.type === "stat" ? 4 : 8];
      placed.push(
        ...line.map((panel, index) => ({ ...panel, datasource: DATASOURCE, gridPos: { x: index * w, y, w, h } })),
      );
      y += h;
    }
  }
  return placed.map((panel, index) => ({ id: index + 1, ...panel }));
}

export const VARIABLES = [
  { name: "datasource", label: "Prometheus", type: "datasource", query: "prometheus" },
  {
    name: "namespace",
    label: "Namespace",
    type: "query",
    datasource: DATASOURCE,
    query: "label_values(fnq_redis_connected, namespace)",
    refresh: 2,
  },
];
