/** What Node's own functions reject with when their signal is aborted. */
export const abortError = (signal: { reason: unknown }): Error =>
  Object.assign(new Error("The operation was aborted", { cause: signal.reason }), {
    name: "AbortError",
    code: "ABORT_ERR",
  });
