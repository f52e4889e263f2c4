import type { ExecutorObserver } from "@fnq/executor";
import type { MetricsRegistry } from "./registry.ts";
import { tabulate } from "./series.ts";

/** Counts the bundles of packages that a worker reads from disk or makes. */
export function observeBundles(registry: MetricsRegistry): Required<Pick<ExecutorObserver, "bundleLoaded">> {
  const loads = registry.histogram(
    "fnq_bundle_load_seconds",
    "How long it took to read a bundle from disk, or make it.",
  );
  const series = tabulate(["succeeded", "failed"], (status) => loads.series({ status }));
  return { bundleLoaded: (succeeded, ms) => series[succeeded ? "succeeded" : "failed"].observe(ms) };
}
