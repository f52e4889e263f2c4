import type { E2bErrorKind, ProviderName, SandboxObserver } from "@fnq/sandbox";
import type { Logger } from "pino";
import type { MetricsRegistry } from "./registry.ts";
import { type Tally, tabulate } from "./series.ts";

const PROVIDERS = ["e2b", "local"] as const;
const E2B_ERRORS = ["rate_limit", "authentication", "sandbox_gone", "unreachable", "other"] as const;

/** Counts and logs what happens to a worker's sandboxes. `starts` is shared with the isolates. */
export function observeSandboxes(
  registry: MetricsRegistry,
  logger: Logger,
  starts: Record<ProviderName, Record<"warm" | "cold", Tally>>,
): Required<SandboxObserver> {
  const open = registry.gauge("fnq_sandbox_sessions", "Sessions that this worker has open.");
  const failures = registry.counter("fnq_sandbox_session_failures_total", "Sessions that did not start, or died.");
  const errors = registry.counter("fnq_e2b_errors_total", "Calls to E2B that failed.");
  const broken = registry.gauge("fnq_local_sandbox_broken", "1 if the local sandbox is on and cannot start.").series();
  const sessions = tabulate(PROVIDERS, (engine) => ({
    open: open.series({ engine }),
    failed: failures.series({ engine }),
  }));
  const e2bErrors: Record<E2bErrorKind, Tally> = tabulate(E2B_ERRORS, (kind) => errors.series({ kind }));

  return {
    sessionsChanged: (engine, count) => {
      sessions[engine].open.value = count;
      if (count > 0) broken.value = 0;
    },
    sandboxRunPlaced: (engine, start) => void starts[engine][start].value++,
    sessionFailed: (engine, reason) => {
      sessions[engine].failed.value++;
      logger.warn({ engine, cause: reason }, "A sandbox session failed");
    },
    e2bError: (kind, message) => {
      e2bErrors[kind].value++;
      logger.warn({ kind, cause: message }, "A call to E2B failed");
    },
    sandboxOff: (reason) => {
      broken.value = 1;
      logger.warn({ cause: reason }, "The local sandbox cannot work here");
    },
  };
}
