// The dashboard's panels of what tenants share. The first line shows how full each budget is, and the second who gives way.
import { graph } from "./panels.ts";
import { rate, select } from "./queries.ts";

const SHARES = "One busy tenant settles at under half.";

const fullness = (used: string, limit: string): string => `${select(used)} / (${select(limit)} > 0)`;
const ofBytes = (budget: string): string => fullness(`${budget}_used_bytes`, `${budget}_limit_bytes`);
const total = (metric: string): string => `sum(${select(metric)})`;

const levels = [
  graph("Redis's budgets", `${SHARES} The history is meant to fill.`, "percentunit", {
    "{{budget}}": `max by (budget) (${ofBytes("fnq_redis_budget")})`,
    "{{budget}}, fullest partition": `max by (budget) (${select("fnq_redis_budget_fullest_ratio")})`,
  }),
  graph("Workers' memory", `${SHARES} Engines include idle isolates and sessions.`, "percentunit", {
    "engines {{instance}}": ofBytes("fnq_worker_engines"),
    "buffers {{instance}}": ofBytes("fnq_worker_buffers"),
  }),
  graph("Workers' egress", SHARES, "percentunit", {
    "connections {{instance}}": fullness("fnq_egress_connections", "fnq_egress_limit_connections"),
    "memory {{instance}}": fullness("fnq_egress_bytes", "fnq_egress_limit_bytes"),
  }),
  graph("APIs' large bodies and answers", SHARES, "percentunit", { "{{instance}}": ofBytes("fnq_api_transfers") }),
];

const pressure = [
  graph("Runs given back, a second", "They return to the queue. The reason key is a wrong ENCRYPTION_KEY.", "short", {
    "{{reason}}": rate("reason", "fnq_runs_released_total"),
    "memory, in runners": rate("", "fnq_isolate_runs_declined_total"),
  }),
  graph("Waiting for a share", "Only the tenants that hold most wait.", "short", {
    "large transfers": total("fnq_api_transfers_waiting"),
    connections: total("fnq_egress_waiting"),
    "runs, for memory": total("fnq_runner_waiting_turns"),
    "crypto and compression": total("fnq_runner_waiting_slow_calls"),
  }),
  graph("Ended for want of room, a second", "Each belonged to a tenant at its share, or had stalled.", "short", {
    "runs in isolates": rate("", "fnq_isolate_runs_shed_total"),
    "runs' requests": rate("", "fnq_egress_memory_refusals_total"),
    "stalled transfers": rate("", "fnq_api_transfers_stalled_total"),
  }),
];

export const budgets = [levels, pressure];
