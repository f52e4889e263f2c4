// A used context is garbage, but V8 has put half of it with the old objects. Its quick collections of young objects
// take that half for alive, and so copy the other half twice. One full collection between two runs is far cheaper, as
// almost nothing is alive then, and the isolate goes on in memory that it already has.
import { setFlagsFromString } from "node:v8";
import type ivm from "isolated-vm";

/**
 * V8's `gc` function for an isolate. The addon has no call for it, so it comes from a context that runs no other code.
 * All contexts are made on this thread, so no other can be made while the flag is set.
 */
export function collectorOf(isolate: ivm.Isolate): ivm.Reference<() => void> {
  setFlagsFromString("--expose-gc");
  try {
    return isolate.createContextSync().global.getSync("gc", { reference: true }) as ivm.Reference<() => void>;
  } finally {
    setFlagsFromString("--no-expose-gc");
  }
}
