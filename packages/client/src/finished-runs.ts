import type { ExpiredRun, Run } from "@fnq/protocol/answers";

const PAGE_SIZE = 200;

type BatchEntry<Result> = Run<Result> | ExpiredRun;

interface BatchReader<Result> {
  page(offset: number, limit: number): Promise<BatchEntry<Result>[]>;
  /** The run once it has finished, or as it stands after `holdMs`. */
  hold(id: string): Promise<Run<Result>>;
  holdMs: number;
}

export const isFinished = (run: BatchEntry<unknown> | undefined): boolean =>
  run !== undefined && ("expired" in run || (run.status !== "queued" && run.status !== "running"));

/**
 * Yields a batch's runs in order, each once it has finished. `known` has one entry for each item, and is used up.
 *
 * The server keeps an outcome only for a while, and holds back a tenant that leaves too many unread. So a slow item
 * must not keep the later ones from being collected: every `holdMs`, all that have finished are read ahead.
 */
export async function* finishedInOrder<Result>(
  known: (BatchEntry<Result> | undefined)[],
  reader: BatchReader<Result>,
): AsyncGenerator<BatchEntry<Result>, void> {
  /** Stops short of any finished run that is already here, so no result is downloaded twice. */
  async function readPage(start: number): Promise<number> {
    const ahead = known.slice(start, start + PAGE_SIZE);
    const firstFinished = ahead.findIndex(isFinished);
    const length = firstFinished === -1 ? ahead.length : firstFinished;
    for (const [index, run] of (await reader.page(start, length)).entries()) known[start + index] = run;
    return length;
  }

  let readAheadAt = performance.now() + reader.holdMs;
  for (let index = 0; index < known.length; index++) {
    if (!isFinished(known[index])) await readPage(index);
    let run = known[index] as BatchEntry<Result>;
    known[index] = undefined;
    while (!isFinished(run)) {
      run = await reader.hold(run.id);
      if (isFinished(run) && performance.now() < readAheadAt) break;
      for (let next = index + 1; next < known.length;) next += isFinished(known[next]) ? 1 : await readPage(next);
      readAheadAt = performance.now() + reader.holdMs;
    }
    yield run;
  }
}
