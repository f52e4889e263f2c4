export const EXIT = { ok: 0, failed: 1, wrongCall: 2, interrupted: 130 } as const;

/** The command was called wrongly, so no function is to blame. The message names the cause and the remedy. */
export class UsageError extends Error {
  override readonly name = "UsageError";
}
