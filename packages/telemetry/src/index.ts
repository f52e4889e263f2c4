export { HttpMetrics } from "./http-metrics.ts";
export { createLogger } from "./logger.ts";
export { observeQueue, reportQueueFigures } from "./queue-telemetry.ts";
export { METRICS_CONTENT_TYPE, MetricsRegistry } from "./registry.ts";
export { RunTelemetry } from "./run-telemetry.ts";
export { WorkerTelemetry } from "./worker-telemetry.ts";
export { reportBudget, reportTransfers } from "./budget-telemetry.ts";
