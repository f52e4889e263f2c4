import type { BodyChunk } from "@fnq/engine";
import type { Release } from "./budgets.ts";
import type { LimitedBody } from "./limited-body.ts";

/** Past this many, the one left unread for longest is closed. */
const MAX_UNREAD = 256;
const PARK_AFTER_MS = 500;
/** What the socket, the decoder and the streams between them buffer for a body that nobody reads. */
const BUFFERED_BYTES = 448 * 1024;
export const STALE_MS = 5000;

const CLOSED =
  "The response was closed before it was read. It was cancelled, or it was left unread while " +
  `${MAX_UNREAD} later ones were too, or while the run had to wait for a connection (EGRESS_CONNECTIONS).`;

interface Entry {
  body: LimitedBody;
  /** Infinite while the run waits for a chunk, and once the whole body has arrived. */
  idleSince: number;
  isBeingRead?: boolean;
  parking?: NodeJS.Timeout;
  /** What had arrived when it was parked. */
  ahead?: Promise<BodyChunk>;
  releaseBytes?: Release;
}

/**
 * A run's responses that have not been read to their end.
 *
 * One that is being read passes through the worker. One that is left alone fills its buffers and stays, so after a
 * moment it is *parked*: what has arrived is taken, and counts toward the tenant's bytes. If that is all of it, as it
 * is for most, its connection is free again. If the tenant has no room, it is closed, and reading it fails.
 */
export class UnreadBodies {
  /** The one that was used last comes last. */
  readonly #entries = new Map<number, Entry>();
  readonly #takeBytes: (amount: number) => Release;
  #isClosed = false;

  constructor(takeBytes: (amount: number) => Release) {
    this.#takeBytes = takeBytes;
  }

  add(id: number, body: LimitedBody): void {
    this.cancel(id);
    this.#entries.set(id, { body, idleSince: Infinity });
    const [oldest = id] = this.#entries.keys();
    if (this.#isClosed || this.#entries.size > MAX_UNREAD) this.cancel(oldest);
  }

  /** The next chunk. Without `wait`, it is what has arrived so far, which may be nothing. */
  async read(id: number, wait: boolean): Promise<BodyChunk> {
    const entry = this.#entries.get(id);
    if (!entry) throw new TypeError(CLOSED);
    if (entry.isBeingRead) throw new TypeError("The response is being read already.");
    this.#entries.delete(id);
    this.#entries.set(id, Object.assign(entry, { isBeingRead: true, idleSince: Infinity }));
    clearTimeout(entry.parking);
    try {
      let chunk = await entry.ahead;
      entry.ahead = undefined;
      entry.releaseBytes?.();
      if (!chunk?.last && !chunk?.bytes.length) chunk = await (wait ? entry.body.read() : entry.body.readArrived());
      // A body that is cancelled looks as if it had ended.
      if (this.#entries.get(id) !== entry) throw new TypeError(CLOSED);
      if (chunk.last) this.cancel(id);
      else this.#parkSoon(id, entry);
      return chunk;
    } finally {
      entry.isBeingRead = false;
    }
  }

  cancel(id: number): void {
    const entry = this.#entries.get(id);
    this.#entries.delete(id);
    clearTimeout(entry?.parking);
    entry?.body.cancel();
    entry?.releaseBytes?.();
  }

  /** Closes those that have held a connection for a while without being read. */
  closeStale(): void {
    const now = performance.now();
    for (const [id, { idleSince }] of this.#entries) if (now - idleSince >= STALE_MS) this.cancel(id);
  }

  /** Cancels them all, and any that is added later. */
  close(): void {
    this.#isClosed = true;
    for (const id of this.#entries.keys()) this.cancel(id);
  }

  #parkSoon(id: number, entry: Entry): void {
    entry.idleSince = performance.now();
    entry.parking = setTimeout(() => {
      entry.ahead = this.#park(id, entry);
      entry.ahead.catch(() => entry.body.cancel());
    }, PARK_AFTER_MS);
  }

  async #park(id: number, entry: Entry): Promise<BodyChunk> {
    const chunk = await entry.body.readArrived();
    if (this.#entries.get(id) !== entry || entry.isBeingRead) return chunk;
    entry.releaseBytes = this.#takeBytes(chunk.bytes.length + (chunk.last ? 0 : BUFFERED_BYTES));
    if (chunk.last) {
      entry.idleSince = Infinity;
      entry.body.cancel();
    }
    return chunk;
  }
}
