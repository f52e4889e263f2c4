import { RefusedError } from "@fnq/client";

/** Why a call to the API failed, for someone who sees this page and not its headers. */
export function explain(error: unknown): string {
  if (error instanceof RefusedError && error.code === "unauthorized") {
    return "This server needs a valid API key. Enter one at the top of the page.";
  }
  return error instanceof Error ? error.message : String(error);
}
