import type { Fnq, Run } from "@fnq/client";
import type { OutcomeView } from "./outcome-view.ts";

const POLL_MS = { queued: 300, running: 3000 };
const POLL_TIMEOUT_MS = 10_000;

async function streamEvents(fnq: Fnq, id: string, view: OutcomeView, signal: AbortSignal): Promise<Run> {
  for await (const event of fnq.stream(id, { signal })) {
    signal.throwIfAborted();
    if (event.type === "done") return event.run;
    if (event.type === "log") view.addLog(event.text);
    else if (event.type === "yield") view.addYield(event.value);
  }
  throw new Error("A stream ended without its run.");
}

/**
 * The stream has no event for the start of a run, and looks the same whether the run is quiet or the connection is
 * dead. Asking now and then covers both.
 */
async function pollStatus(fnq: Fnq, id: string, view: OutcomeView, signal: AbortSignal): Promise<Run> {
  for (let delayMs = POLL_MS.queued; ;) {
    await new Promise((resolve) => setTimeout(resolve, delayMs));
    const limited = AbortSignal.any([signal, AbortSignal.timeout(POLL_TIMEOUT_MS)]);
    // A refusal comes to the stream too, which reports it.
    const run = await fnq.get(id, { signal: limited }).catch(() => undefined);
    signal.throwIfAborted();
    if (!run) continue;
    if (run.status !== "queued" && run.status !== "running") return run;
    view.setProgress(run.status);
    delayMs = POLL_MS[run.status];
  }
}

/** Shows a run's progress from its start, and resolves to the finished run. Abort `signal` afterwards. */
export function followRun(fnq: Fnq, id: string, view: OutcomeView, signal: AbortSignal): Promise<Run> {
  return Promise.race([streamEvents(fnq, id, view, signal), pollStatus(fnq, id, view, signal)]);
}
