import type { IsolateObserver, RunnerFigures } from "@fnq/isolate";
import type { Logger } from "pino";
import type { MetricsRegistry } from "./registry.ts";
import { tabulate, type Tally } from "./series.ts";

const RUNNER_ENDS = [
  "wedged",
  "out_of_memory",
  "unresponsive",
  "misbehaved",
  "unconfined",
  "crashed",
  "killed",
] as const;
/** The exit status and V8's own verdict. Whatever else a runner printed may quote a run's data. */
const RUNNER_VERDICT = /^SIG[A-Z]+|^exit status \d+|FATAL ERROR: [\w :-]+/g;

/** Counts and logs what happens to a worker's runner processes. */
export function observeIsolates(registry: MetricsRegistry, logger: Logger): Required<IsolateObserver> {
  const restarted = registry.counter("fnq_runner_restarts_total", "Runner processes that had to be replaced.");
  const restarts = tabulate(RUNNER_ENDS, (cause) => restarted.series({ cause }));
  const shed = registry
    .counter(
      "fnq_isolate_runs_shed_total",
      "Runs that were ended because their tenant took more than its share of memory.",
    )
    .series();
  const declined = registry
    .counter(
      "fnq_isolate_runs_declined_total",
      "Runs that went back to the queue, as their tenant had no memory to spare.",
    )
    .series();
  const gauge = (name: `fnq_${string}`, help: string): Tally => registry.gauge(name, help).series();
  const gauges: Record<keyof RunnerFigures, Tally> = {
    residentBytes: gauge("fnq_runner_memory_bytes", "The memory of this worker's runner processes."),
    queuedInputBytes: gauge("fnq_runner_queued_input_bytes", "Large inputs of runs that wait to start in a runner."),
    waitingTurns: gauge("fnq_runner_waiting_turns", "Started runs that wait for memory before their code goes on."),
    waitingSlowCalls: gauge("fnq_runner_waiting_slow_calls", "Crypto and compression calls that wait for a thread."),
  };
  return {
    runDeclined: () => void declined.value++,
    runShed: () => void shed.value++,
    runnersMeasured: (figures) => {
      for (const [name, tally] of Object.entries(gauges)) tally.value = figures[name as keyof RunnerFigures];
    },
    runnersUnconfined: (reason) =>
      logger.warn(`Runner processes are not confined, as ${reason}. Code that escapes from V8 could reach the worker.`),
    runnerEnded: ({ cause, detail }) => {
      restarts[cause].value++;
      logger.warn({ cause, detail: detail.match(RUNNER_VERDICT)?.join(", ") }, "A runner process ended");
    },
  };
}
