import { chargeClone } from "../isolate/external-memory.ts";
import { callHost } from "../isolate/host.ts";
import { DOMException } from "./dom-exception.ts";

/** Crossing to the host and back is V8's own structured clone. */
export function structuredClone<Value>(value: Value, options?: { transfer?: ArrayBuffer[] }): Value {
  let clone: Value;
  try {
    clone = callHost("web.echo", value);
  } catch (error) {
    throw error instanceof TypeError ? new DOMException(error.message, "DataCloneError") : error;
  }
  for (const buffer of options?.transfer ?? []) buffer.transfer(0);
  chargeClone(clone);
  return clone;
}
