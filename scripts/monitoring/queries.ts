// The pieces of PromQL that the dashboard's panels are made of.

export const select = (metric: string, ...matchers: string[]): string =>
  `${metric}{${['namespace="$namespace"', ...matchers].join(", ")}}`;
/** Every API reports the same figures of the queue. */
export const ofQueue = (metric: string, ...matchers: string[]): string => `max(${select(metric, ...matchers)})`;
export const rate = (by: string, metric: string, ...matchers: string[]): string =>
  `sum${by && ` by (${by}) `}(rate(${select(metric, ...matchers)}[$__rate_interval]))`;
export const runs = (by: string, ...matchers: string[]): string => rate(by, "fnq_runs_total", ...matchers);
/** Zero when nothing ran. */
export const shareOf = (fault: string): string =>
  `${runs("", `fault="${fault}"`)} / (${runs("")} > 0) or 0 * ${runs("")}`;
export const quantile = (share: number, by: string, metric: string, ...matchers: string[]): string =>
  `histogram_quantile(${share}, ${rate(by ? `${by}, le` : "le", `${metric}_bucket`, ...matchers)})`;
