/** What the host spends on a request, whatever its size. */
const BYTES_PER_REQUEST = 8192;

function sizeOf(value: unknown): number {
  if (typeof value === "string") return value.length;
  if (typeof value !== "object" || value === null) return 8;
  if (ArrayBuffer.isView(value)) return value.buffer.byteLength;
  if (value instanceof ArrayBuffer) return value.byteLength;
  return Object.values(value).reduce((sum: number, entry) => sum + sizeOf(entry), 16);
}

/** A run's open requests and their undelivered replies lie outside its isolate, so they get a limit of their own. */
export class RequestLedger {
  readonly #limitBytes: number;
  #sizes: Map<number, number> | undefined;
  #bytes = 0;

  constructor(limitBytes: number) {
    this.#limitBytes = limitBytes;
  }

  get bytes(): number {
    return this.#bytes;
  }

  get pending(): boolean {
    return this.#bytes > 0;
  }

  /** Notes what a request holds now. False when that is too much. */
  add(requestId: number, payload: unknown): boolean {
    this.settle(requestId);
    let size = Infinity;
    try {
      size = BYTES_PER_REQUEST + sizeOf(payload);
    } catch {
      // Only a guest that has tampered with its built-ins can send a cycle.
    }
    (this.#sizes ??= new Map()).set(requestId, size);
    this.#bytes += size;
    return this.#bytes <= this.#limitBytes;
  }

  settle(requestId: number): void {
    this.#bytes -= this.#sizes?.get(requestId) ?? 0;
    this.#sizes?.delete(requestId);
  }
}
