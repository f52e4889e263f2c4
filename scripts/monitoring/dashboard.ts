import { budgets } from "./budget-panels.ts";
import { graph, layOut, stat, VARIABLES } from "./panels.ts";
import { ofQueue, quantile, rate, runs, select, shareOf } from "./queries.ts";

const CALLS = 'route=~"/(v1|api)/.*"';
const OURS = 'job=~"fnq-.*"';
const FIRING = select("ALERTS", 'alertname=~"Fnq.*"', 'alertstate="firing"', 'severity!="info"');

const health = [
  stat(
    "Alerts",
    "Alerts that are firing and need an operator.",
    "short",
    `count(${FIRING}) or vector(0)`,
    ["green"],
    ["red", 1],
  ),
  stat(
    "APIs",
    "API processes that can reach Redis.",
    "short",
    `sum(${select("fnq_redis_connected", 'role="api"')}) or vector(0)`,
    ["red"],
    ["green", 1],
  ),
  stat("Workers", "Workers that hold a lease.", "short", ofQueue("fnq_queue_workers"), ["red"], ["green", 1]),
  stat(
    "Partitions away",
    "Their tenants get 503 until their Redis server is back.",
    "short",
    `max(${select("fnq_queue_partitions")} - ${select("fnq_queue_partitions_up")})`,
    ["green"],
    ["red", 1],
  ),
  stat(
    "Held back",
    "Runs that wait for their own tenant's limits.",
    "short",
    ofQueue("fnq_queue_runs", 'state="held_back"'),
    ["text"],
  ),
  stat("Runs a second", "Runs that end, in any state.", "short", runs(""), ["text"]),
  stat(
    "Failed by us",
    "Runs that expired in the queue, were lost, or had no sandbox.",
    "percentunit",
    shareOf("platform"),
    ["green"],
    ["orange", 0.001],
    ["red", 0.01],
  ),
  stat(
    "Oldest queued run",
    "How long it has waited.",
    "s",
    ofQueue("fnq_queue_oldest_run_age_seconds"),
    ["green"],
    ["orange", 10],
    ["red", 60],
  ),
];

const load = [
  graph(
    "Backlog and work in flight",
    "KEDA scales on queued and running. Held-back runs wait for their own tenant's limits.",
    "short",
    {
      "{{state}}": `max by (state) (${select("fnq_queue_runs")})`,
    },
  ),
  graph("Wait in the queue", "Of the runs that have ended, and of the oldest that has not started.", "s", {
    median: quantile(0.5, "", "fnq_run_queue_wait_seconds"),
    p99: quantile(0.99, "", "fnq_run_queue_wait_seconds"),
    "oldest queued": ofQueue("fnq_queue_oldest_run_age_seconds"),
  }),
  graph("Runs a second", "By profile and engine.", "short", {
    "{{profile}} {{engine}}": `${runs("profile, engine")} > 0`,
  }),
];

const capacity = [
  graph("Slots in use", "A worker whose runs are CPU-bound leaves slots free on purpose.", "percentunit", {
    "{{instance}}": `${select("fnq_worker_slots_in_use")} / ${select("fnq_worker_slots")}`,
  }),
  graph("Run time", "From the start of execution.", "s", {
    "{{engine}} median": `${quantile(0.5, "engine", "fnq_run_duration_seconds")} > 0`,
    "{{engine}} p99": `${quantile(0.99, "engine", "fnq_run_duration_seconds")} > 0`,
  }),
  graph(
    "Starts a second",
    "A cold start had to wait for a new isolate or session, and a bundle for its packages.",
    "short",
    {
      "{{engine}} {{start}}": `${rate("engine, start", "fnq_engine_starts_total")} > 0`,
      "bundle {{status}}": rate("status", "fnq_bundle_load_seconds_count"),
    },
  ),
];

const failures = [
  graph("Failures by whose fault", "As a share of all runs.", "percentunit", {
    platform: shareOf("platform"),
    author: shareOf("author"),
    caller: shareOf("caller"),
  }),
  graph("Ours, a second", "See docs/runbook.md.", "short", { "{{code}}": runs("code", 'fault="platform"') }),
  graph("Authors' and callers', a second", "The log names each one's tenant.", "short", {
    "{{code}}": `${runs("code", 'fault=~"author|caller"')} > 0`,
  }),
];

const causes = [
  graph("Runner restarts and repeats, a second", "Authors cause wedged and out_of_memory.", "short", {
    "runner {{cause}}": rate("cause", "fnq_runner_restarts_total"),
    "repeated after a lost {{cause}}": rate("cause", "fnq_run_repeats_total"),
  }),
  graph("Sandbox faults, a second", "Sessions that failed, and errors of E2B.", "short", {
    "{{engine}} session": rate("engine", "fnq_sandbox_session_failures_total"),
    "E2B {{kind}}": rate("kind", "fnq_e2b_errors_total"),
  }),
  graph("Egress denials a second", "Connections that EGRESS_ALLOWLIST refused.", "short", {
    denied: rate("", "fnq_egress_denials_total"),
  }),
  graph("Wand requests a second", "The model's endpoint causes failed, and WAND_CONCURRENCY refused.", "short", {
    "{{result}}": rate("result", "fnq_wand_requests_total"),
  }),
];

const api = [
  graph("Requests a second", "429 is most often one tenant at its share, and 503 most often Redis.", "short", {
    "{{status}}": rate("status", "fnq_http_requests_total", CALLS),
  }),
  graph("Time to answer, p99", "It includes the run, when the caller waits for it.", "s", {
    "{{route}}": `${quantile(0.99, "route", "fnq_http_request_duration_seconds", CALLS)} > 0`,
  }),
  graph("Redis memory", "Redis refuses new runs at its limit.", "bytes", {
    used: ofQueue("fnq_redis_memory_used_bytes"),
    "limit (0 for none)": ofQueue("fnq_redis_memory_limit_bytes"),
    "inputs of unfinished runs": ofQueue("fnq_queue_size_bytes"),
  }),
  graph("Redis latency", "As an API sees it at each scrape.", "s", { latency: ofQueue("fnq_redis_latency_seconds") }),
];

const processes = [
  graph("CPU cores", "Of the main processes, and of the functions themselves.", "short", {
    "{{job}} {{instance}}": rate("job, instance", "process_cpu_seconds_total", OURS),
    functions: rate("", "fnq_run_cpu_seconds_total"),
  }),
  graph("Memory", "Of the main processes and of runners, without sandboxes.", "bytes", {
    "{{job}} {{instance}}": select("process_resident_memory_bytes", OURS),
    "runners {{instance}}": select("fnq_runner_memory_bytes"),
  }),
  graph("Event loop delay, p99", "About 10 ms when idle, as that is how often it is sampled.", "s", {
    "{{job}} {{instance}}": select("nodejs_eventloop_lag_p99_seconds", OURS),
  }),
  graph("Sandbox sessions", "Open, on all workers.", "short", {
    "{{engine}}": `sum by (engine) (${select("fnq_sandbox_sessions")})`,
  }),
];

export const dashboard = {
  uid: "fnq",
  title: "fnq",
  description: "Written by `npm run generate:monitoring` from scripts/monitoring/dashboard.ts.",
  schemaVersion: 39,
  graphTooltip: 1,
  refresh: "10s",
  time: { from: "now-1h", to: "now" },
  templating: { list: VARIABLES },
  panels: layOut({
    "Is it healthy?": [health],
    "Is it keeping up?": [load, capacity],
    "Is there room for every tenant?": budgets,
    "What fails, and whose fault is it?": [failures, causes],
    "The API, Redis and the processes": [api, processes],
  }),
};
