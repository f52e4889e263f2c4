export const MiB = 1024 * 1024;

/** A larger input or outcome travels as bytes, and is stored under a key of its own, as Lua copies and hashes each argument. */
export const LARGE_INPUT_BYTES = 65_536;

/** `setTimeout` fires at once for a longer delay. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;
