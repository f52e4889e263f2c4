// What a guest and the worker that serves its `tools` and `apis` agree on.

/** What a run's request lets its code call. It reaches the guest as the last layer of the inputs. */
export interface Callable {
  /** Absent when the request has no `tools`. */
  tools?: string[];
  apis: boolean;
  /** MAX_TOOL_BYTES. */
  toolBytes: number;
}

/** An error as a guest may see it: no stack, no cause. */
export interface HostError {
  name: string;
  message: string;
  code?: string;
}

export function toHostError(thrown: unknown): HostError {
  const { name = "Error", message = String(thrown), code } = Object(thrown) as Partial<HostError>;
  return { name, message, code: typeof code === "string" ? code : undefined };
}

const LISTED_TOOLS = 100;

export function unknownToolMessage(name: string, known: string[]): string {
  const more = known.length > LISTED_TOOLS ? `, and ${known.length - LISTED_TOOLS} more` : "";
  const listed = known.slice(0, LISTED_TOOLS).join(", ") || "none";
  return `There is no tool named "${name.slice(0, 256)}". Known tools: ${listed}${more}.`;
}

export function toolInputTooLargeMessage(name: string, limitBytes: number): string {
  return `The input of the tool "${name}" is larger than ${limitBytes} bytes as JSON (MAX_TOOL_BYTES).`;
}
