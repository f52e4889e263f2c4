import type { EgressObserver } from "@fnq/egress";
import { MiB } from "@fnq/protocol";
import type { MetricsRegistry } from "./registry.ts";

/** Counts what happens to runs' connections. */
export function observeEgress(registry: MetricsRegistry): Required<EgressObserver> {
  const denials = registry.counter("fnq_egress_denials_total", "Connections that the egress policy refused.").series();
  const refusals = registry
    .counter("fnq_egress_memory_refusals_total", "Requests for which a tenant had no room in EGRESS_MEMORY_MB.")
    .series();
  const connections = registry.gauge("fnq_egress_connections", "Open requests and sandbox sockets.").series();
  const waiting = registry.gauge("fnq_egress_waiting", "Requests and sockets that wait for a connection.").series();
  const bytes = registry.gauge("fnq_egress_bytes", "What is held of EGRESS_MEMORY_MB.").series();
  const mostConnections = registry.gauge("fnq_egress_limit_connections", "EGRESS_CONNECTIONS.").series();
  const mostBytes = registry.gauge("fnq_egress_limit_bytes", "EGRESS_MEMORY_MB.").series();
  return {
    egressDenied: () => void denials.value++,
    egressMemoryRefused: () => void refusals.value++,
    watchEgress: (usage, settings) => {
      mostConnections.value = settings.EGRESS_CONNECTIONS;
      mostBytes.value = settings.EGRESS_MEMORY_MB * MiB;
      registry.beforeScrape(() => {
        ({ connections: connections.value, waiting: waiting.value, bytes: bytes.value } = usage());
      });
    },
  };
}
