import { QUICK_FUNCTIONS, SLOW_FUNCTIONS } from "@fnq/engine";
import { callHost } from "../isolate/host.ts";
import { quickFunctions, slowFunctions } from "../isolate/remote.ts";

/** The one-call functions. */
export const zlib = {
  ...quickFunctions("zlib", QUICK_FUNCTIONS.zlib),
  ...slowFunctions("zlib", SLOW_FUNCTIONS.zlib),
  constants: callHost<object>("zlib.constants"),
};
