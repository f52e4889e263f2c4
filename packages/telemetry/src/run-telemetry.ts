import { ENGINES, ERROR_CODES, failure, finalStatus, type Outcome, PROFILES } from "@fnq/protocol";
import { givenNames, type Incident } from "@fnq/queue";
import type { Logger } from "pino";
import { FAULTS } from "./faults.ts";
import type { MetricsRegistry } from "./registry.ts";
import { tabulate } from "./series.ts";

/** The engine of a run that never reached one, and the code and fault of a run that succeeded. */
const NONE = "none";

export type RunIdentity = Omit<Incident, "error">;

/** The fields by which a run is found in the logs. */
export function runFields({ id, tenant, head }: RunIdentity): object {
  return { run: id, ...givenNames(tenant, head.workflow), profile: head.profile, traceparent: head.traceparent };
}

function declare(registry: MetricsRegistry) {
  const runs = registry.counter("fnq_runs_total", "Runs that have reached a final state.");
  const repeats = registry.counter(
    "fnq_run_repeats_total",
    "Runs started again, by the kind of process that was lost.",
  );
  const byCode = (profile: string, engine: string) =>
    tabulate([NONE, ...ERROR_CODES], (code) => {
      if (code === NONE) return runs.series({ profile, engine, status: "succeeded", code, fault: NONE });
      const status = finalStatus(failure({ code, message: "" }));
      return runs.series({ profile, engine, status, code, fault: FAULTS[code] });
    });
  return {
    ended: tabulate(PROFILES, (profile) => tabulate([...ENGINES, NONE], (engine) => byCode(profile, engine))),
    expiredHeldBack: tabulate(PROFILES, (profile) =>
      runs.series({ profile, engine: NONE, status: "failed", code: "queue_ttl", fault: "caller" }),
    ),
    repeats: tabulate(["worker", "runner"], (cause) => repeats.series({ cause })),
  };
}

/** Counts and logs what becomes of runs. Each run is counted by one process, which may be of any role. */
export class RunTelemetry {
  readonly #logger: Logger;
  readonly #logsEveryRun: boolean;
  readonly #series: ReturnType<typeof declare>;

  constructor(registry: MetricsRegistry, logger: Logger) {
    this.#logger = logger;
    this.#logsEveryRun = logger.isLevelEnabled("debug");
    this.#series = declare(registry);
  }

  /** `queuedMs` is given for a run that this process executed. */
  ended(run: RunIdentity, outcome: Outcome, queuedMs?: number): void {
    const { error, engine } = outcome;
    if (run.heldBack) this.#series.expiredHeldBack[run.head.profile].value++;
    else this.#series.ended[run.head.profile][engine ?? NONE][error?.code ?? NONE].value++;

    // A caller that sends a traceparent means to find the run again.
    const notable = error !== undefined || run.head.traceparent !== undefined;
    if (!notable && !this.#logsEveryRun) return;
    const status = finalStatus(outcome);
    // An error's name and message are the author's text, and may quote inputs.
    const cause = error && { code: error.code, fault: run.heldBack ? "caller" : FAULTS[error.code] };
    const timings = queuedMs !== undefined && { queuedMs: round(queuedMs), runMs: round(outcome.runMs) };
    this.#logger[notable ? "info" : "debug"](
      { ...runFields(run), engine, status, ...cause, ...timings },
      "A run ended",
    );
  }

  repeated(run: RunIdentity, cause: "worker" | "runner", times = 1): void {
    this.#series.repeats[cause].value += times;
    this.#logger.info({ ...runFields(run), cause }, "A run was repeated");
  }
}

const round = (ms: number): number => Math.round(Math.max(ms, 0) * 10) / 10;
