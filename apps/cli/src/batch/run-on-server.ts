import { type Fnq, RefusedError } from "@fnq/client";
import type { Stop } from "@fnq/engine";
import { cancelDeadline, type ServerLink } from "../server-link.ts";
import { UsageError } from "../usage.ts";
import type { BatchPlan, FinishedLine, ItemLine, BatchProgress } from "./plan.ts";

/** Well under the default MAX_REQUEST_BYTES, which leaves room for the code and the shared inputs. */
const BATCH_BYTES = 8 * 1024 * 1024;
/** About two minutes of them. */
const RETRIES_ONCE_STARTED = 30;

/** At least one line, and as many more as fit. */
function linesFrom(lines: ItemLine[], start: number, most: number): ItemLine[] {
  const candidates = lines.slice(start, start + most);
  let bytes = 0;
  const firstOver = candidates.findIndex((line) => (bytes += line.bytes.length) > BATCH_BYTES);
  return firstOver === -1 ? candidates : candidates.slice(0, Math.max(firstOver, 1));
}

/** The server's limits are not known here. A batch that is over one is halved, until it fits or is a single line. */
async function submit(
  fnq: Fnq,
  plan: BatchPlan,
  lines: ItemLine[],
  signal: AbortSignal,
): Promise<[string, ItemLine[]]> {
  const { request, concurrency } = plan;
  try {
    const items = lines.map((line) => plan.itemOf(line));
    return [(await fnq.submitBatch({ ...request, concurrency, items }, { signal })).id, lines];
  } catch (error) {
    if (!(error instanceof RefusedError && ["too_large", "queue_full"].includes(error.code))) throw error;
    if (lines.length > 1) return submit(fnq, plan, lines.slice(0, Math.ceil(lines.length / 2)), signal);
    throw new UsageError(`${plan.nameOf(lines[0] as ItemLine)}: ${error.message}`);
  }
}

async function reportProgress(
  fnq: Fnq,
  plan: BatchPlan,
  id: string,
  before: BatchProgress,
  signal: AbortSignal,
): Promise<void> {
  for await (const { succeeded, failed, cancelled } of fnq.batchProgress(id, { signal })) {
    plan.onProgress({ finished: before.finished + succeeded + failed + cancelled, failed: before.failed + failed });
  }
}

/** Sends the lines as one batch after another, and yields each line's run in order. A stop cancels the present batch. */
export async function* runOnServer(link: ServerLink, plan: BatchPlan, stop: Stop): AsyncGenerator<FinishedLine> {
  const signal = cancelDeadline(stop);
  const fnq = link.withRetries(RETRIES_ONCE_STARTED);
  const done: BatchProgress = { finished: 0, failed: 0 };
  let { batchSize } = plan;

  while (done.finished < plan.lines.length && !stop.reason) {
    const over = new AbortController();
    try {
      const offered = linesFrom(plan.lines, done.finished, batchSize);
      const [id, lines] = await submit(done.finished === 0 ? link.client : fnq, plan, offered, signal);
      if (lines.length < offered.length) batchSize = lines.length;
      // A failure of either of these shows in the runs below.
      stop.listen(() => void fnq.cancelBatch(id, { signal: over.signal }).catch(() => {}));
      reportProgress(fnq, plan, id, { ...done }, over.signal).catch(() => {});
      for await (const run of fnq.batchRuns(id, { signal })) {
        const line = plan.lines[done.finished++] as ItemLine;
        if ("expired" in run || run.status === "failed") done.failed++;
        yield { line, run };
      }
      plan.onProgress({ ...done });
    } catch (error) {
      throw link.explained(error);
    } finally {
      over.abort();
    }
  }
}
