import type { Warning } from "@fnq/protocol";

export const WORK_DROPPED: Warning = {
  code: "work_dropped",
  message:
    "The function returned nothing while a timer or a request was pending, so the code that was waiting for it " +
    "did not run. Await it, or return its promise.",
};

/** The requests whose replies a run's code still expects. A fetch that it has aborted is not one of them. */
export class AwaitedRequests {
  /** For each request, the id of the fetch that it is a step of, if any. */
  #fetchIds: Map<number, unknown> | undefined;

  get any(): boolean {
    return Boolean(this.#fetchIds?.size);
  }

  add(requestId: number, operation: string, [fetchId]: unknown[]): void {
    const fetchIds = (this.#fetchIds ??= new Map());
    if (operation !== "fetch.cancel") fetchIds.set(requestId, operation.startsWith("fetch.") ? fetchId : undefined);
    else for (const [id, other] of fetchIds) if (other === fetchId) fetchIds.delete(id);
  }

  delete(requestId: number): void {
    this.#fetchIds?.delete(requestId);
  }
}
