/** One pending call, which each `set` replaces. */
export class Alarm {
  #timer: NodeJS.Timeout | undefined;
  #immediate: NodeJS.Immediate | undefined;

  /** With no delay it waits for the event loop only, where a timer would wait a millisecond. */
  set(delayMs: number, ring: () => void): void {
    this.clear();
    if (delayMs > 0) this.#timer = setTimeout(ring, delayMs);
    else this.#immediate = setImmediate(ring);
  }

  clear(): void {
    clearTimeout(this.#timer);
    clearImmediate(this.#immediate);
    this.#timer = this.#immediate = undefined;
  }
}
