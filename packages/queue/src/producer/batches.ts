// A batch by its id: its counts, its runs and its cancellation.
import type { Batch, ExpiredRun } from "@fnq/protocol";
import type { Inbox } from "./inbox.ts";
import { notFound, orRefuse } from "./refusals.ts";
import { type RunView, viewOfText } from "./run-view.ts";

/** Each may be 16 KiB, and is in memory until its reader takes it. */
export const ITEMS_AT_ONCE = 32;

/** Throws a `not_found` refusal unless the caller has such a batch. `watch` has Redis tell this process of its changes. */
export async function readBatch(
  inbox: Inbox,
  caller: string,
  id: string,
  watch: "" | "items" | "end" = "",
): Promise<Batch> {
  const counts = await orRefuse(inbox.partitions.ofId(id), (partition) =>
    partition.run<number[] | 0>("read-batch", [caller, id, inbox.name, watch]),
  );
  if (counts === 0) throw notFound(id, "batch");
  const [total = 0, open = 0, running = 0, succeeded = 0, failed = 0, cancelled = 0] = counts;
  return { id, total, queued: open - running, running, succeeded, failed, cancelled, finished: open === 0 };
}

/** Resolves to the batch once it has finished, or as it stands when `signal` aborts. */
export async function waitForBatch(inbox: Inbox, caller: string, id: string, signal: AbortSignal): Promise<Batch> {
  let news = Promise.withResolvers<void>();
  const stopListening = inbox.listen(caller, id, (_, about) => about === id && news.resolve());
  signal.addEventListener("abort", () => news.resolve());
  try {
    let batch = await readBatch(inbox, caller, id, "end");
    while (!batch.finished && !signal.aborted) {
      await news.promise;
      news = Promise.withResolvers();
      // While Redis is away the wait goes on.
      batch = await readBatch(inbox, caller, id, "end").catch((error) =>
        error.code === "unavailable" && !signal.aborted ? batch : Promise.reject(error),
      );
    }
    return batch;
  } finally {
    stopListening();
  }
}

/** Running items end a moment later. */
export async function cancelBatch(inbox: Inbox, caller: string, id: string): Promise<void> {
  await orRefuse(inbox.partitions.ofId(id), async (partition) => {
    let next = 0;
    do next = await partition.run<number>("cancel-batch", [caller, id, next]);
    while (next > 0);
  });
}

/** One of a batch's runs, or what stands in for it when it is no longer kept. */
export async function readItem(inbox: Inbox, caller: string, batch: string, index: number): Promise<RunView> {
  const id = `${batch}-${index}`;
  const standIn: ExpiredRun = { id, expired: true };
  return (await inbox.read(caller, id)) ?? viewOfText(id, "", false, JSON.stringify(standIn));
}

/** The runs from `start` up to `end`, in order, a few at a time. */
export async function* readItems(
  inbox: Inbox,
  caller: string,
  batch: string,
  [start, end]: [number, number],
): AsyncGenerator<RunView[]> {
  for (let at = start; at < end; at += ITEMS_AT_ONCE) {
    const length = Math.min(ITEMS_AT_ONCE, end - at);
    yield await Promise.all(Array.from({ length }, (_, offset) => readItem(inbox, caller, batch, at + offset)));
  }
}
