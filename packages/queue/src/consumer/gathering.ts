// A script costs Redis several times what one run in it does. With one partition, the outcomes that a busy runner sends
// together share a script. Spread over many, each would get a script of its own. So with several partitions, a run that
// had to wait long on this worker waits a little longer, and all such runs are then stored at one moment. A worker that
// keeps up holds nothing back, and nor is a quiet tenant's run held, as that did not wait.

/** A run is held for at most this part of its wait. */
const PART_OF_WAIT = 1 / 2;
const HOLD_MS = { least: 20, most: 100 };

export class Gathering {
  #release = Promise.withResolvers<void>();
  #timer: NodeJS.Timeout | undefined;
  #dueAt = Infinity;

  /** Resolves when the outcome of a run that waited so long should be stored. Nothing, if that is now. */
  hold(waitedMs: number): Promise<void> | undefined {
    const holdMs = Math.min(waitedMs * PART_OF_WAIT, HOLD_MS.most);
    if (holdMs < HOLD_MS.least) return undefined;
    if (performance.now() + holdMs < this.#dueAt) {
      this.#dueAt = performance.now() + holdMs;
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => this.#releaseAll(), holdMs);
    }
    return this.#release.promise;
  }

  #releaseAll(): void {
    this.#release.resolve();
    this.#release = Promise.withResolvers();
    this.#dueAt = Infinity;
  }
}
