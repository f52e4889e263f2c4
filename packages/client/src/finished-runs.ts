import type { ExpiredRun, Run } from "@fnq/protocol/answers";

const PAGE_SIZE = 200;

type BatchEntry<Result> = Run<Result> | ExpiredRun;

interface BatchReader<Result> {
  page(offset: number, limit: number): Promise<BatchEntry<Result>[]>;
  wait(id: string): Promise<Run<Result>>;
}

export const isFinished = (run: BatchEntry<unknown> | undefined): boolean =>
  run !== undefined && ("expired" in run || (run.status !== "queued" && run.status !== "running"));

/**
 * Yields a batch's runs in order, each once it has finished. `known` has one entry for each item, and is used up.
 *
 * It collects while the batch runs, because the server holds back a tenant that leaves too many outcomes unread.
 * A page stops short of any finished run that is already here, so no result is downloaded twice.
 */
export async function* finishedInOrder<Result>(
  known: (BatchEntry<Result> | undefined)[],
  reader: BatchReader<Result>,
): AsyncGenerator<BatchEntry<Result>, void> {
  for (let index = 0; index < known.length; index++) {
    if (!isFinished(known[index])) {
      const ahead = known.slice(index, index + PAGE_SIZE);
      const firstFinished = ahead.findIndex(isFinished);
      const page = await reader.page(index, firstFinished === -1 ? ahead.length : firstFinished);
      known.splice(index, page.length, ...page);
    }
    const run = known[index] as BatchEntry<Result>;
    known[index] = undefined;
    yield isFinished(run) ? run : await reader.wait(run.id);
  }
}
