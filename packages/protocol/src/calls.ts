/** One call that a run made to the outside. */
export interface CallRecord {
  kind: "fetch" | "api" | "tool";
  /** For a fetch, its origin alone. */
  name: string;
  ok: boolean;
  ms: number;
}

/** A call to one of the request's `tools`. Its id is unique within its run. */
export interface ToolCall {
  id: string;
  name: string;
  input: unknown;
}

/** The caller's answer to a {@link ToolCall}. The code gets an error as a thrown one. */
export type ToolAnswer = { result: unknown } | { error: { message: string } };
