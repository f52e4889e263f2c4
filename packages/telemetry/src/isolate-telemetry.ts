import type { IsolateObserver } from "@fnq/isolate";
import type { Logger } from "pino";
import type { MetricsRegistry } from "./registry.ts";
import { tabulate } from "./series.ts";

const RUNNER_ENDS = ["wedged", "out_of_memory", "unresponsive", "crashed", "killed"] as const;
/** The exit status and V8's own verdict. Whatever else a runner printed may quote a run's data. */
const RUNNER_VERDICT = /^SIG[A-Z]+|^exit status \d+|FATAL ERROR: [\w :-]+/g;

/** Counts and logs what happens to a worker's runner processes. */
export function observeIsolates(registry: MetricsRegistry, logger: Logger): Required<IsolateObserver> {
  const restarted = registry.counter("fnq_runner_restarts_total", "Runner processes that had to be replaced.");
  const restarts = tabulate(RUNNER_ENDS, (cause) => restarted.series({ cause }));
  return {
    runnerEnded: ({ cause, detail }) => {
      restarts[cause].value++;
      logger.warn({ cause, detail: detail.match(RUNNER_VERDICT)?.join(", ") }, "A runner process ended");
    },
  };
}
