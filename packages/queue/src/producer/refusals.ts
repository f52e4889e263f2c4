// What a caller is told when the queue cannot do what it asked.
import { Refusal } from "@fnq/protocol";
import type { Partition } from "../partition.ts";

export function unavailable(): Refusal {
  return new Refusal("unavailable", "Redis is not reachable (REDIS_URL). Try again shortly.");
}

export function notFound(id: string, what: "run" | "batch" = "run"): Refusal {
  const kept = "A finished one is kept for RESULT_TTL_MS, or until Redis needs the room once it has been received.";
  return new Refusal("not_found", `There is no ${what} ${id.slice(0, 100)}. ${kept}`);
}

export function expired(id: string): Refusal {
  const message =
    "The request with this Idempotency-Key has run, and its outcome is no longer kept. It was not run again.";
  return new Refusal("expired", message, id);
}

export function queueShareFull(): Refusal {
  const message = "This tenant's unfinished runs fill its share of Redis's memory (maxmemory). Try again shortly.";
  return new Refusal("queue_full", message);
}

export function keptShareFull(): Refusal {
  const message =
    "This tenant's uncollected outcomes, workflows and idempotency keys fill its share of Redis (MAX_KEPT_BYTES). " +
    "Fetch its finished runs, or try again when some have expired.";
  return new Refusal("queue_full", message);
}

/** Does something in a partition, and throws an `unavailable` {@link Refusal} if that is away or the work fails. */
export async function orRefuse<Result>(
  partition: Partition | undefined,
  work: (partition: Partition) => Promise<Result>,
): Promise<Result> {
  if (!partition?.ready) throw unavailable();
  try {
    return await work(partition);
  } catch (error) {
    if (error instanceof Refusal) throw error;
    partition.failed(error);
    const isFull = (error as Error).message.includes("OOM ");
    throw isFull ? new Refusal("unavailable", "Redis is out of memory (maxmemory). Try again shortly.") : unavailable();
  }
}
