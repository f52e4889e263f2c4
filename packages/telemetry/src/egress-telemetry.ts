import type { EgressObserver } from "@fnq/egress";
import type { MetricsRegistry } from "./registry.ts";

/** Counts what happens to runs' connections. */
export function observeEgress(registry: MetricsRegistry): Required<EgressObserver> {
  const denials = registry.counter("fnq_egress_denials_total", "Connections that the egress policy refused.").series();
  return { egressDenied: () => void denials.value++ };
}
