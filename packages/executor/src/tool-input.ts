import { toolInputTooLargeMessage, unknownToolMessage } from "@fnq/engine";
import { scanJson } from "@fnq/json";
import type { Settings } from "@fnq/settings";

/** Throws unless this is a call that the request allows. Guests check the same, but nothing from one is trusted. */
export function checkToolCall(name: string, input: string, known: string[], settings: Settings): void {
  if (!known.includes(name)) throw new TypeError(unknownToolMessage(name, known));
  if (Buffer.byteLength(input) > settings.MAX_TOOL_BYTES)
    throw new RangeError(toolInputTooLargeMessage(name, settings.MAX_TOOL_BYTES));
  // The text is spliced into responses as it is, and a line break would end its event in a stream.
  try {
    scanJson(input, undefined, settings.MAX_JSON_DEPTH);
    if (!/[\r\n]/.test(input)) return;
  } catch {
    // The message below covers every reason.
  }
  throw new TypeError(
    `The input of the tool "${name}" must be one line of JSON, at most ${settings.MAX_JSON_DEPTH} levels deep (MAX_JSON_DEPTH).`,
  );
}
