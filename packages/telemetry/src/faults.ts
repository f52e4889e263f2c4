import type { ErrorCode } from "@fnq/protocol";

/** Who can mend a failure: the function's author, the program that sent the run, or whoever operates fnq. */
export type Fault = "author" | "caller" | "platform";

/** Alerts and the dashboard go by this, and hold no list of codes themselves. */
export const FAULTS: Record<ErrorCode, Fault> = {
  syntax_error: "author",
  unknown_reference: "author",
  import_not_allowed: "author",
  runtime_error: "author",
  result_not_serializable: "author",
  result_too_large: "author",
  memory_limit: "author",
  cpu_limit: "author",
  timeout: "author",
  // Leaving the sandboxes off is a choice, which no author should be able to turn into an alert.
  sandbox_disabled: "author",
  package_install_failed: "author",
  workflow_deadline: "caller",
  cancelled: "caller",
  // It is the caller's if the run's own tenant held it back.
  queue_ttl: "platform",
  sandbox_unavailable: "platform",
  worker_lost: "platform",
};
