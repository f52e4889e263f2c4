// Adding an import moves a function from an isolate to Node. These keep its globals as they were.
import { requireModule } from "./modules.ts";

/** Node's global has only the web's methods, while its module has those and `createHash` and the rest. */
export function defineCrypto(): void {
  const set = (value: unknown): unknown =>
    Object.defineProperty(globalThis, "crypto", { value, writable: true, configurable: true });
  // The module takes milliseconds to load.
  Object.defineProperty(globalThis, "crypto", { get: () => requireModule("node:crypto"), set, configurable: true });
}

/** A host with several addresses fails with an AggregateError, which has no message of its own. */
function reasonOf(cause: Error): string {
  const first: unknown = cause instanceof AggregateError ? cause.errors[0] : cause.cause;
  return cause.message || (first instanceof Error ? reasonOf(first) : cause.name);
}

/** Node's `fetch` says only "fetch failed", in an error whose stack has none of the author's frames. */
export function explainFetchFailures(): void {
  const { fetch } = globalThis;
  globalThis.fetch = async (...args) => {
    const callSite = new Error();
    try {
      return await fetch(...args);
    } catch (error) {
      if (error instanceof TypeError && error.message === "fetch failed" && error.cause instanceof Error) {
        error.message = `fetch failed: ${reasonOf(error.cause)}`;
        if ("code" in error.cause) Object.assign(error, { code: error.cause.code });
        error.stack = `TypeError: ${error.message}${String(callSite.stack).replace(/^.*/, "")}`;
      }
      throw error;
    }
  };
}
