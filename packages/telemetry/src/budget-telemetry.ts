import type { Budget } from "@fnq/budget";
import type { MetricsRegistry } from "./registry.ts";

/** Has each scrape read how much of a budget is in use, as `NAME_used_bytes` and `NAME_limit_bytes`. */
export function reportBudget(registry: MetricsRegistry, name: `fnq_${string}`, what: string, budget: Budget): void {
  const used = registry.gauge(`${name}_used_bytes`, `The memory that ${what} take.`).series();
  registry.gauge(`${name}_limit_bytes`, `The most memory that ${what} may take.`).series().value = budget.limit;
  registry.beforeScrape(() => void (used.value = budget.used));
}

export interface TransferFigures {
  readonly budget: Budget;
  readonly waiting: number;
  readonly stalled: number;
}

/** The API's large bodies and answers. */
export function reportTransfers(registry: MetricsRegistry, transfers: TransferFigures): void {
  reportBudget(registry, "fnq_api_transfers", "large bodies and answers", transfers.budget);
  const waiting = registry
    .gauge("fnq_api_transfers_waiting", "Large bodies and answers that wait for memory.")
    .series();
  const stalled = registry.counter("fnq_api_transfers_stalled_total", "Transfers ended as their clients had stalled.");
  const ended = stalled.series();
  registry.beforeScrape(() => void ([waiting.value, ended.value] = [transfers.waiting, transfers.stalled]));
}
