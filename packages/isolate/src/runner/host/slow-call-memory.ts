/** No deflate stream expands by more. Brotli and Zstandard have no such bound. */
const DEFLATE_RATIO = 1032;

const lengthOf = (data: unknown): number =>
  typeof data === "string"
    ? data.length
    : ArrayBuffer.isView(data) || data instanceof ArrayBuffer
      ? data.byteLength
      : 0;

function largestOutput(operation: string, args: unknown[]): number {
  if (/^zlib\.\w+Decompress$/.test(operation)) return Infinity;
  if (/^zlib\.(?:gunzip|inflate|inflateRaw|unzip)$/.test(operation)) return DEFLATE_RATIO * lengthOf(args[0]);
  if (operation !== "crypto.scrypt") return 0;
  const { N, cost = N, r, blockSize = r } = Object(args[3]) as Record<string, unknown>;
  return (
    64 *
    (typeof cost === "number" && cost ? cost : 16_384) *
    (typeof blockSize === "number" && blockSize ? blockSize : 8)
  );
}

/**
 * The most that a slow call can take in the runner beyond the size of its arguments. Node gathers output in pieces and
 * then joins them, so it is there twice.
 */
export function slowCallBytes(operation: string, args: unknown[], limitBytes: number): number {
  return 2 * Math.ceil(Math.max(Math.min(largestOutput(operation, args), limitBytes), 0));
}
