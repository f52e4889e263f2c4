// What the installing and the bundling process say to the worker.

export type Report =
  | { type: "memory"; bytes: number }
  /** The size of what it has written. */
  | { type: "written"; bytes: number }
  | { type: "failed"; message: string };

const MEMORY_EVERY_MS = 100;

export function report(message: Report): void {
  process.send?.(message);
}

/** Keeps the worker told of this process's memory, and ends the process if the worker is gone. */
export function reportToWorker(): void {
  setInterval(() => report({ type: "memory", bytes: process.memoryUsage.rss() }), MEMORY_EVERY_MS).unref();
  process.on("disconnect", () => process.exit(1));
  process.channel?.unref();
}
